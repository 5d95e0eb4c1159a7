// Gazelle with both of our languages, for the end-to-end tests, which have no rules_go to link one.
package main

import (
	"context"
	"log"
	"os"

	"github.com/bazel-contrib/bazel-gazelle/v2/cmd/gazelle/update"
	"github.com/bazelbuild/bazel-gazelle/language"

	terraform "rules_terraform/terraform/gazelle"
	tofu "rules_terraform/tofu/gazelle"
)

func main() {
	log.SetFlags(0)
	dir, err := os.Getwd()
	if err != nil {
		log.Fatal(err)
	}
	languages := []language.Language{tofu.NewLanguage(), terraform.NewLanguage()}
	if err := update.Run(context.Background(), languages, dir, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
