// Package gazelle is the Gazelle language for Terraform and OpenTofu. It only carries out what
// tf-generate decides.
package gazelle

import (
	"flag"
	"log"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bazelbuild/bazel-gazelle/config"
	"github.com/bazelbuild/bazel-gazelle/language"
	"github.com/bazelbuild/bazel-gazelle/rule"
	"github.com/bazelbuild/buildtools/build"
)

var (
	engines = []string{"terraform", "tofu"}

	// The attributes that are worked out anew on each run, by the rule's name without its engine.
	managed = map[string][]string{
		"module":              {"srcs", "data", "deps", "test_directories"},
		"binary":              {"root"},
		"providers_lock":      {"output", "target"},
		"providers_lock_test": {"lock", "target"},
	}

	// The same for the macros for Terragrunt.
	managedForUnits = map[string][]string{
		"terragrunt_binary":   {"after", "data", "dependencies", "deps", "engine", "path", "source", "stack_data"},
		"terragrunt_checks":   {"binary", "engine", "hub", "prefix", "skip"},
		"terragrunt_template": {},
	}

	isStarted atomic.Bool
)

type terraformLanguage struct {
	language.BaseLang
	packages   map[string]plannedPackage
	terragrunt string
}

// NewLanguage serves both engines, so a second instance in the same binary has nothing to do.
func NewLanguage() language.Language {
	if isStarted.Swap(true) {
		return &language.BaseLang{}
	}
	return &terraformLanguage{}
}

func (*terraformLanguage) Name() string { return "terraform" }

func (*terraformLanguage) KnownDirectives() []string {
	return []string{"tf_binary", "tf_binary_without", "tf_check_engines", "tf_default_visibility", "tf_deps_hub", "tf_docs_config", "tf_engine", "tf_environment", "tf_environments", "tf_kind", "tf_lint_config", "tf_skip_checks"}
}

func (l *terraformLanguage) RegisterFlags(flags *flag.FlagSet, _ string, _ *config.Config) {
	flags.StringVar(&l.terragrunt, "tf_terragrunt", "", "the absolute path of the Terragrunt to ask about units (default: the one that Bazel fetches)")
}

// CheckFlags is the one step that runs once and may fail.
func (l *terraformLanguage) CheckFlags(_ *flag.FlagSet, c *config.Config) (err error) {
	l.packages, err = describe(c.RepoRoot, l.terragrunt)
	return err
}

func (*terraformLanguage) Kinds() map[string]rule.KindInfo {
	kinds := map[string]rule.KindInfo{"filegroup": kindInfo([]string{"srcs"})}
	for _, engine := range engines {
		for name, attributes := range managed {
			kinds[engine+"_"+name] = kindInfo(attributes)
		}
	}
	for name, attributes := range managedForUnits {
		kinds[name] = kindInfo(attributes)
	}
	return kinds
}

func kindInfo(attributes []string) rule.KindInfo {
	set := map[string]bool{}
	for _, name := range attributes {
		set[name] = true
	}
	return rule.KindInfo{MergeableAttrs: set, NonEmptyAttrs: set}
}

func (l *terraformLanguage) Loads() []rule.LoadInfo {
	return l.ApparentLoads(func(string) string { return "" })
}

func (*terraformLanguage) ApparentLoads(apparentName func(string) string) []rule.LoadInfo {
	repository := apparentName("rules_terraform")
	if repository == "" {
		repository = "rules_terraform"
	}
	var loads []rule.LoadInfo
	for _, engine := range engines {
		load := rule.LoadInfo{Name: "@" + repository + "//" + engine + ":defs.bzl"}
		for name := range managed {
			load.Symbols = append(load.Symbols, engine+"_"+name)
		}
		loads = append(loads, load)
	}
	forUnits := rule.LoadInfo{Name: "@" + repository + "//terragrunt:defs.bzl"}
	for name := range managedForUnits {
		forUnits.Symbols = append(forUnits.Symbols, name)
	}
	return append(loads, forUnits)
}

func (l *terraformLanguage) GenerateRules(args language.GenerateArgs) language.GenerateResult {
	var result language.GenerateResult
	planned, isKnown := l.packages[args.Rel]
	var existing []*rule.Rule
	if args.File != nil {
		existing = args.File.Rules
	}
	for _, old := range existing {
		setArguments(old, planned.Arguments[old.Name()])
	}
	// What an unreadable file calls is unknown, so the targets that are there stay as they are.
	if !isKnown || (!planned.IsWhole && len(existing) > 0) {
		return result
	}
	for _, wanted := range planned.Rules {
		var old *rule.Rule
		if index := slices.IndexFunc(existing, func(r *rule.Rule) bool { return r.Name() == wanted.Name }); index >= 0 {
			old = existing[index]
		}
		generated := generate(args, wanted, old)
		if old == nil {
			setArguments(generated, planned.Arguments[wanted.Name])
		}
		result.Gen = append(result.Gen, generated)
		result.Imports = append(result.Imports, nil)
	}
	for _, stale := range planned.Stale {
		result.Empty = append(result.Empty, rule.NewRule(stale.Kind, stale.Name))
	}
	return result
}

func generate(args language.GenerateArgs, wanted plannedRule, old *rule.Rule) *rule.Rule {
	generated := rule.NewRule(wanted.Kind, wanted.Name)
	for name, text := range wanted.Strings {
		generated.SetAttr(name, text)
	}
	for name, items := range wanted.Lists {
		if old != nil && old.Attr(name) != nil && !isList(old.Attr(name)) {
			generated.SetAttr(name, untouched{old.Attr(name)})
		} else if len(items) > 0 {
			generated.SetAttr(name, items)
		}
	}
	for name, items := range wanted.Additions {
		if old == nil || old.Attr(name) == nil {
			generated.SetAttr(name, items)
		} else if list, ok := old.Attr(name).(*build.ListExpr); ok && !old.ShouldKeep() {
			// Gazelle would drop the user's items in a merge, so the list is added to where it is.
			present := stringsIn(list)
			for _, item := range items {
				if !slices.Contains(present, item) {
					list.List = append(list.List, &build.StringExpr{Value: item})
				}
			}
		}
	}
	for name, value := range wanted.Settings {
		if value != nil {
			generated.SetAttr(name, value)
		}
		if old != nil && !old.ShouldKeep() {
			// The merge then takes the new value, if there is one.
			old.DelAttr(name)
		}
	}
	hasDefault := args.File != nil && args.File.HasDefaultVisibility()
	// A binary that is there already gets it too, unless it has one, so that a stack can name it.
	mayGetVisibility := old == nil || strings.HasSuffix(wanted.Kind, "_binary")
	if mayGetVisibility && len(wanted.Visibility) > 0 && !hasDefault {
		generated.SetAttr("visibility", wanted.Visibility)
	}
	// Gazelle merges only into a rule of the same kind, and the directory may have changed engine.
	if old != nil && !old.ShouldKeep() && withoutEngine(old.Kind()) != "" && withoutEngine(old.Kind()) == withoutEngine(wanted.Kind) {
		old.SetKind(wanted.Kind)
	}
	return generated
}

// setArguments puts in arguments that tf-generate has written out, because a merge would lose their
// order and their comments.
func setArguments(target *rule.Rule, arguments map[string]*string) {
	for name, text := range arguments {
		target.DelAttr(name)
		if text == nil {
			continue
		}
		file, err := build.ParseBuild(name, []byte("call("+*text+")"))
		if err != nil {
			log.Fatalf("cannot write the %s of :%s: %v", name, target.Name(), err)
		}
		build.Walk(file, func(expr build.Expr, _ []build.Expr) {
			if argument, ok := expr.(*build.AssignExpr); ok && target.Attr(name) == nil {
				target.SetAttr(name, argument.RHS)
				*target.AttrComments(name) = argument.Comments
			}
		})
	}
}

func withoutEngine(kind string) string {
	if engine, rest, _ := strings.Cut(kind, "_"); slices.Contains(engines, engine) {
		return rest
	}
	return ""
}

func stringsIn(list *build.ListExpr) []string {
	var found []string
	for _, item := range list.List {
		if text, ok := item.(*build.StringExpr); ok {
			found = append(found, text.Value)
		}
	}
	return found
}

func isList(value build.Expr) bool {
	_, ok := value.(*build.ListExpr)
	return ok
}

// untouched leaves a glob, or any other expression of the user's, as it is.
type untouched struct{ value build.Expr }

func (u untouched) BzlExpr() build.Expr { return u.value }

func (untouched) Merge(existing build.Expr) build.Expr { return existing }
