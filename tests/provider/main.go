// The provider "sample", which the tests run. It keeps nothing and reaches no network.
//
// It speaks protocol 6, unless its file's name ends in _v5.0.0. Then it speaks 5, and announces no
// capabilities, like an older provider. It reads these variables:
//
//	SAMPLE_LOG           A file to which each process adds its start, its calls and its exit.
//	SAMPLE_BETA          Adds the type sample_beta, and makes every name sensitive.
//	SAMPLE_NEEDS_SCHEMA  Has a process refuse all calls until it has been asked for its schema.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-mux/tf6to5server"
	"google.golang.org/grpc"
)

var (
	isBeta      = os.Getenv("SAMPLE_BETA") != ""
	needsSchema = os.Getenv("SAMPLE_NEEDS_SCHEMA") != ""

	wasAskedForSchema atomic.Bool
)

func main() {
	note(fmt.Sprintf("start %d %s", os.Getppid(), parentName()))
	defer note("exit")

	newServer := func() tfprotov6.ProviderServer { return &provider{} }
	plugins := map[int]plugin.PluginSet{}
	if strings.HasSuffix(os.Args[0], "_v5.0.0") {
		server := must(tf6to5server.DowngradeServer(context.Background(), newServer))
		older := func() tfprotov5.ProviderServer { return server }
		plugins[5] = plugin.PluginSet{"provider": &tf5server.GRPCProviderPlugin{GRPCProvider: older}}
	} else {
		plugins[6] = plugin.PluginSet{"provider": &tf6server.GRPCProviderPlugin{GRPCProvider: newServer}}
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		VersionedPlugins: plugins,
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(256<<20), grpc.UnaryInterceptor(intercept))...)
		},
	})
}

// intercept notes each of the provider's calls, and refuses those that come too early.
func intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if !strings.HasPrefix(info.FullMethod, "/tfplugin") {
		return handle(ctx, request)
	}
	method := path.Base(info.FullMethod)
	note(method)
	if method == "GetSchema" || method == "GetProviderSchema" {
		wasAskedForSchema.Store(true)
	}
	if needsSchema && !wasAskedForSchema.Load() {
		return nil, errors.New("this process was never asked for its schema")
	}
	return handle(ctx, request)
}

func note(event string) {
	if name := os.Getenv("SAMPLE_LOG"); name != "" {
		file := must(os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
		defer file.Close()
		must(fmt.Fprintln(file, os.Getpid(), event))
	}
}

// parentName tells an engine from a relay. It works only on Linux.
func parentName() string {
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	program, _, _ := strings.Cut(string(arguments), "\x00")
	return path.Base(program)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
