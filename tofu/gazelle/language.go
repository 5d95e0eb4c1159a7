// Package gazelle is the same language as //terraform/gazelle, which serves both engines.
package gazelle

import (
	"github.com/bazelbuild/bazel-gazelle/language"

	terraform "rules_terraform/terraform/gazelle"
)

// NewLanguage is what gazelle_binary calls.
func NewLanguage() language.Language { return terraform.NewLanguage() }
