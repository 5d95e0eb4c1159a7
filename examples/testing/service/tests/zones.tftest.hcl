# Only this helper needs the random provider, and the lock covers it all the same.
run "make_up_a_zone" {
  module {
    source = "./tests/setup"
  }
}

run "one_instance_for_each_zone" {
  variables {
    zones = [run.make_up_a_zone.zone]
  }

  assert {
    condition     = length(output.instances) == 1
    error_message = "Each zone should get one instance."
  }
}

run "no_zones_are_refused" {
  command = plan

  variables {
    zones = []
  }

  expect_failures = [var.zones]
}
