package main

import (
	"context"
	"fmt"
	"strings"

	tf "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// The only type with an identity.
const identified = "sample_server"

var providerSchema = &tf.Schema{Block: &tf.SchemaBlock{Attributes: []*tf.SchemaAttribute{
	{Name: "region", Type: tftypes.String, Optional: true},
	{Name: "key", Type: tftypes.String, Optional: true, Sensitive: true},
}}}

var identitySchema = &tf.ResourceIdentitySchema{IdentityAttributes: []*tf.ResourceIdentitySchemaAttribute{
	{Name: "id", Type: tftypes.String, RequiredForImport: true},
}}

// Every resource, data source, ephemeral resource and action has these attributes.
var objectSchema = &tf.Schema{Block: &tf.SchemaBlock{Attributes: []*tf.SchemaAttribute{
	{Name: "name", Type: tftypes.String, Optional: true, Sensitive: isBeta},
	// Creating the object panics with this message.
	{Name: "panic", Type: tftypes.String, Optional: true},
	// Creating the object lasts until this file exists, or the provider is stopped.
	{Name: "wait_for", Type: tftypes.String, Optional: true},
	{Name: "id", Type: tftypes.String, Computed: true},
	{Name: "region", Type: tftypes.String, Computed: true},
	{Name: "key", Type: tftypes.String, Computed: true, Sensitive: true},
}}}

func types(names ...string) map[string]*tf.Schema {
	schemas := map[string]*tf.Schema{}
	for _, name := range names {
		schemas["sample_"+name] = objectSchema
	}
	return schemas
}

func (*provider) GetProviderSchema(context.Context, *tf.GetProviderSchemaRequest) (*tf.GetProviderSchemaResponse, error) {
	resources := types("server", "disk", "volume", "queue", "topic", "bucket")
	if isBeta {
		resources["sample_beta"] = objectSchema
	}
	// Only a schema of more than 200 kB is cut down.
	filler := &tf.Schema{Block: &tf.SchemaBlock{Description: strings.Repeat("Filler. ", 1000)}}
	for number := range 40 {
		resources[fmt.Sprint("sample_filler_", number)] = filler
	}
	return &tf.GetProviderSchemaResponse{
		ServerCapabilities:       &tf.ServerCapabilities{GetProviderSchemaOptional: !needsSchema, MoveResourceState: true},
		Provider:                 providerSchema,
		ResourceSchemas:          resources,
		DataSourceSchemas:        types("account", "zone", "variable"),
		EphemeralResourceSchemas: types("token"),
		ActionSchemas:            map[string]*tf.ActionSchema{"sample_announce": {Schema: objectSchema}},
		Functions: map[string]*tf.Function{"shout": {
			Parameters: []*tf.FunctionParameter{{Name: "text", Type: tftypes.String}},
			Return:     &tf.FunctionReturn{Type: tftypes.String},
		}},
	}, nil
}

func (*provider) GetResourceIdentitySchemas(context.Context, *tf.GetResourceIdentitySchemasRequest) (*tf.GetResourceIdentitySchemasResponse, error) {
	schemas := map[string]*tf.ResourceIdentitySchema{identified: identitySchema}
	return &tf.GetResourceIdentitySchemasResponse{IdentitySchemas: schemas}, nil
}

func (p *provider) GetFunctions(ctx context.Context, _ *tf.GetFunctionsRequest) (*tf.GetFunctionsResponse, error) {
	return &tf.GetFunctionsResponse{Functions: must(p.GetProviderSchema(ctx, nil)).Functions}, nil
}
