package main

import (
	tf "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// An object holds strings by their attributes' names. It is nil for one that does not exist.
type object map[string]tftypes.Value

func decode(value *tf.DynamicValue, schema *tf.Schema) object {
	var attributes map[string]tftypes.Value
	whole := must(value.Unmarshal(schema.ValueType()))
	if whole.IsNull() {
		return nil
	}
	if err := whole.As(&attributes); err != nil {
		panic(err)
	}
	return attributes
}

func (o object) encode() *tf.DynamicValue {
	if o == nil {
		return encode(objectSchema.ValueType(), nil)
	}
	attributes := map[string]tftypes.Value{}
	for _, attribute := range objectSchema.Block.Attributes {
		attributes[attribute.Name] = tftypes.NewValue(tftypes.String, nil)
		if value, isSet := o[attribute.Name]; isSet {
			attributes[attribute.Name] = value
		}
	}
	return encode(objectSchema.ValueType(), attributes)
}

func encode(kind tftypes.Type, value any) *tf.DynamicValue {
	encoded := must(tf.NewDynamicValue(kind, tftypes.NewValue(kind, value)))
	return &encoded
}

// get gives "" for a value that is null or unknown.
func (o object) get(name string) string {
	var text string
	if o[name].As(&text) != nil {
		return ""
	}
	return text
}

func (o object) set(name string, value any) {
	o[name] = tftypes.NewValue(tftypes.String, value)
}

func (o object) identity(typeName string) *tf.ResourceIdentityData {
	if o == nil || typeName != identified {
		return nil
	}
	id := map[string]tftypes.Value{"id": o["id"]}
	return &tf.ResourceIdentityData{IdentityData: encode(identitySchema.ValueType(), id)}
}
