package main

deny contains message if {
	some resource in input.resource_changes
	resource.name == "database"
	"delete" in resource.change.actions
	message := sprintf("%s holds data, and must not be destroyed", [resource.address])
}
