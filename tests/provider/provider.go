package main

import (
	"context"
	"os"
	"strings"
	"time"

	tf "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

type provider struct {
	// Stands in for the calls that no engine makes here.
	tf.ProviderServer

	// As in a real provider, a second configuration would overwrite the first.
	settings object
}

func diagnostic(severity tf.DiagnosticSeverity, summary string) []*tf.Diagnostic {
	return []*tf.Diagnostic{{Severity: severity, Summary: summary}}
}

// stamp has an object tell which configuration has handled it.
func (p *provider) stamp(o object) object {
	if p.settings == nil {
		panic("this process was never configured")
	}
	o.set("region", p.settings.get("region"))
	o.set("key", p.settings.get("key"))
	return o
}

func (*provider) ValidateProviderConfig(_ context.Context, request *tf.ValidateProviderConfigRequest) (*tf.ValidateProviderConfigResponse, error) {
	response := &tf.ValidateProviderConfigResponse{PreparedConfig: request.Config}
	if decode(request.Config, providerSchema).get("region") == "old" {
		response.Diagnostics = diagnostic(tf.DiagnosticSeverityWarning, "This region will close")
	}
	return response, nil
}

func (p *provider) ConfigureProvider(_ context.Context, request *tf.ConfigureProviderRequest) (*tf.ConfigureProviderResponse, error) {
	p.settings = decode(request.Config, providerSchema)
	if p.settings.get("region") == "nowhere" {
		return &tf.ConfigureProviderResponse{Diagnostics: diagnostic(tf.DiagnosticSeverityError, "No such region")}, nil
	}
	return &tf.ConfigureProviderResponse{}, nil
}

// The server then cancels the context of each call that is under way.
func (*provider) StopProvider(context.Context, *tf.StopProviderRequest) (*tf.StopProviderResponse, error) {
	return &tf.StopProviderResponse{}, nil
}

func (*provider) ValidateResourceConfig(_ context.Context, request *tf.ValidateResourceConfigRequest) (*tf.ValidateResourceConfigResponse, error) {
	if decode(request.Config, objectSchema).get("name") == "invalid" {
		return &tf.ValidateResourceConfigResponse{Diagnostics: diagnostic(tf.DiagnosticSeverityError, "This name is not allowed")}, nil
	}
	return &tf.ValidateResourceConfigResponse{}, nil
}

func fromState(state *tf.RawState, kind tftypes.Type) *tf.DynamicValue {
	encoded := must(tf.NewDynamicValue(kind, must(state.Unmarshal(kind))))
	return &encoded
}

func (*provider) UpgradeResourceState(_ context.Context, request *tf.UpgradeResourceStateRequest) (*tf.UpgradeResourceStateResponse, error) {
	return &tf.UpgradeResourceStateResponse{UpgradedState: fromState(request.RawState, objectSchema.ValueType())}, nil
}

func (*provider) UpgradeResourceIdentity(_ context.Context, request *tf.UpgradeResourceIdentityRequest) (*tf.UpgradeResourceIdentityResponse, error) {
	identity := &tf.ResourceIdentityData{IdentityData: fromState(request.RawIdentity, identitySchema.ValueType())}
	return &tf.UpgradeResourceIdentityResponse{UpgradedIdentity: identity}, nil
}

func (*provider) MoveResourceState(_ context.Context, request *tf.MoveResourceStateRequest) (*tf.MoveResourceStateResponse, error) {
	return &tf.MoveResourceStateResponse{TargetState: fromState(request.SourceState, objectSchema.ValueType())}, nil
}

func (p *provider) ImportResourceState(_ context.Context, request *tf.ImportResourceStateRequest) (*tf.ImportResourceStateResponse, error) {
	found := p.stamp(object{})
	found.set("id", request.ID)
	found.set("name", request.ID)
	imported := &tf.ImportedResource{TypeName: request.TypeName, State: found.encode(), Identity: found.identity(request.TypeName)}
	return &tf.ImportResourceStateResponse{ImportedResources: []*tf.ImportedResource{imported}}, nil
}

func (p *provider) ReadResource(_ context.Context, request *tf.ReadResourceRequest) (*tf.ReadResourceResponse, error) {
	current := p.stamp(decode(request.CurrentState, objectSchema))
	return &tf.ReadResourceResponse{NewState: current.encode(), NewIdentity: current.identity(request.TypeName)}, nil
}

func (p *provider) PlanResourceChange(_ context.Context, request *tf.PlanResourceChangeRequest) (*tf.PlanResourceChangeResponse, error) {
	planned := decode(request.ProposedNewState, objectSchema)
	if planned != nil && decode(request.PriorState, objectSchema) == nil {
		p.stamp(planned).set("id", tftypes.UnknownValue)
	}
	return &tf.PlanResourceChangeResponse{PlannedState: planned.encode(), PlannedIdentity: request.PriorIdentity}, nil
}

func (p *provider) ApplyResourceChange(ctx context.Context, request *tf.ApplyResourceChangeRequest) (*tf.ApplyResourceChangeResponse, error) {
	planned := decode(request.PlannedState, objectSchema)
	if planned != nil && !planned["id"].IsKnown() {
		if message := planned.get("panic"); message != "" {
			panic(message)
		}
		if file := planned.get("wait_for"); file != "" && !waitFor(ctx, file) {
			return &tf.ApplyResourceChangeResponse{
				NewState:    request.PriorState,
				Diagnostics: diagnostic(tf.DiagnosticSeverityError, "The provider was stopped"),
			}, nil
		}
		p.stamp(planned).set("id", request.TypeName+" in "+planned.get("region"))
	}
	return &tf.ApplyResourceChangeResponse{NewState: planned.encode(), NewIdentity: planned.identity(request.TypeName)}, nil
}

// waitFor gives false if the call was cancelled before the file appeared.
func waitFor(ctx context.Context, file string) bool {
	note("waiting")
	for ctx.Err() == nil {
		if _, err := os.Stat(file); err == nil {
			return true
		}
		time.Sleep(20 * time.Millisecond)
	}
	return false
}

func (*provider) ValidateDataResourceConfig(context.Context, *tf.ValidateDataResourceConfigRequest) (*tf.ValidateDataResourceConfigResponse, error) {
	return &tf.ValidateDataResourceConfigResponse{}, nil
}

// The id of a sample_variable is the value of the environment's variable with its name.
func (p *provider) ReadDataSource(_ context.Context, request *tf.ReadDataSourceRequest) (*tf.ReadDataSourceResponse, error) {
	read := p.stamp(decode(request.Config, objectSchema))
	if request.TypeName == "sample_variable" {
		read.set("id", os.Getenv(read.get("name")))
	}
	return &tf.ReadDataSourceResponse{State: read.encode()}, nil
}

func (*provider) ValidateEphemeralResourceConfig(context.Context, *tf.ValidateEphemeralResourceConfigRequest) (*tf.ValidateEphemeralResourceConfigResponse, error) {
	return &tf.ValidateEphemeralResourceConfigResponse{}, nil
}

func (p *provider) OpenEphemeralResource(_ context.Context, request *tf.OpenEphemeralResourceRequest) (*tf.OpenEphemeralResourceResponse, error) {
	return &tf.OpenEphemeralResourceResponse{Result: p.stamp(decode(request.Config, objectSchema)).encode()}, nil
}

func (*provider) CloseEphemeralResource(context.Context, *tf.CloseEphemeralResourceRequest) (*tf.CloseEphemeralResourceResponse, error) {
	return &tf.CloseEphemeralResourceResponse{}, nil
}

func (*provider) CallFunction(_ context.Context, request *tf.CallFunctionRequest) (*tf.CallFunctionResponse, error) {
	text := object{"text": must(request.Arguments[0].Unmarshal(tftypes.String))}.get("text")
	if text == "" {
		return &tf.CallFunctionResponse{Error: &tf.FunctionError{Text: "there is nothing to shout"}}, nil
	}
	return &tf.CallFunctionResponse{Result: encode(tftypes.String, strings.ToUpper(text))}, nil
}

func (*provider) ValidateActionConfig(context.Context, *tf.ValidateActionConfigRequest) (*tf.ValidateActionConfigResponse, error) {
	return &tf.ValidateActionConfigResponse{}, nil
}

func (*provider) PlanAction(context.Context, *tf.PlanActionRequest) (*tf.PlanActionResponse, error) {
	return &tf.PlanActionResponse{}, nil
}

// The reply is a stream, whose end comes only when the file of wait_for exists.
func (p *provider) InvokeAction(ctx context.Context, request *tf.InvokeActionRequest) (*tf.InvokeActionServerStream, error) {
	action := p.stamp(decode(request.Config, objectSchema))
	events := func(send func(tf.InvokeActionEvent) bool) {
		send(tf.InvokeActionEvent{Type: tf.ProgressInvokeActionEventType{Message: "announcing in " + action.get("region")}})
		waitFor(ctx, action.get("wait_for"))
		send(tf.InvokeActionEvent{Type: tf.CompletedInvokeActionEventType{}})
	}
	return &tf.InvokeActionServerStream{Events: events}, nil
}
