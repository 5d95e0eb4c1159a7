package gazelle

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bazelbuild/rules_go/go/runfiles"
)

// Bazel sets this to the runfiles key of tf-generate when it links Gazelle.
var helperKey string

// Bazel sets this to our repository's own name. tf-generate builds Terragrunt from there, but only
// once it has found a unit.
var rulesRepository = "@@rules_terraform+"

type plannedPackage struct {
	// False if one of the directory's files could not be read, or its unit could not be evaluated.
	IsWhole bool `json:"is_whole"`
	Rules   []plannedRule
	// The targets that were generated earlier and are to be removed.
	Stale []struct{ Kind, Name string }
	// By binary and attribute, the argument that is to stand there, with its comments. Nil removes it.
	Arguments map[string]map[string]*string
}

type plannedRule struct {
	Kind      string
	Name      string
	Strings   map[string]string
	Lists     map[string][]string
	Additions map[string][]string
	// Values for the attributes that Gazelle does not merge. Nil removes one.
	Settings   map[string]any
	Visibility []string
}

// describe asks tf-generate about the whole workspace at once.
func describe(workspace, terragrunt string) (map[string]plannedPackage, error) {
	helper, err := findHelper()
	if err != nil {
		return nil, err
	}
	command := exec.Command(helper, "gazelle", workspace, rulesRepository, terragrunt)
	// Gazelle's launcher points GOROOT into Bazel's own repository of the Go SDK. tf-generate may call
	// Bazel, which would take that for the host's SDK, and fail to make the repository again.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GOROOT=")
	})
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("tf-generate: %w", err)
	}
	var description struct {
		Notes    []string
		Packages map[string]plannedPackage
	}
	if err := json.Unmarshal(output, &description); err != nil {
		return nil, fmt.Errorf("tf-generate does not match this version of the rules: %w", err)
	}
	for _, note := range description.Notes {
		log.Print(note)
	}
	return description.Packages, nil
}

func findHelper() (string, error) {
	if helperKey != "" {
		return runfiles.Rlocation(helperKey)
	}
	if tools := os.Getenv("RULES_TERRAFORM_TOOLS"); tools != "" {
		return filepath.Join(tools, "tf-generate"), nil
	}
	return "", fmt.Errorf("this Gazelle was built without Bazel, so set RULES_TERRAFORM_TOOLS to the directory of tf-generate")
}
