//! Settings and files in, and the root's variables, state and reads out.

use std::collections::BTreeMap;
use tf_base::{Label, Result, problem};
use tf_config::{Found, Loader, MemoryTree, Reference, Resolver, read_attributes};
use tf_engine::{EngineEnv, Invocation};
use tf_protocol::{Engine, member::VariableFile};
use tf_root::{RootModel, RootSettings, describe};

struct NoCalls;

impl Resolver for NoCalls {
    type Dir = ();

    fn resolve(&mut self, (): &(), _: &Reference) -> Result<Option<Found<()>>> {
        Ok(None)
    }
}

/// The root `app`, and the command that is run on it.
struct Case {
    settings: RootSettings,
    files: MemoryTree,
    line: String,
}

type Step = fn(&mut Case);

impl Case {
    fn new(main: &str) -> Self {
        let settings = RootSettings {
            engine: Engine::Tofu,
            module: Label::new("//app:module"),
            dir: "app".to_owned(),
            source_dir: "app".to_owned(),
            checkout: Some("/src".into()),
            environment: BTreeMap::new(),
            inputs: BTreeMap::new(),
            awaited_inputs: [].into(),
            variable_files: Vec::new(),
            backend_config_files: Vec::new(),
            backend_config: BTreeMap::new(),
            has_lasting_state: false,
        };
        let files = MemoryTree::from_iter([("app/main.tf", main)]);
        Self { settings, files, line: "plan".to_owned() }
    }

    fn write(&mut self, name: &str, text: &str) {
        self.files.files.insert(name.to_owned(), text.into());
    }

    fn set(&mut self, variable: &str, value: &str) {
        self.settings.environment.insert(variable.to_owned(), value.to_owned());
    }

    fn model(&self) -> RootModel {
        let words: Vec<_> = self.line.split(' ').map(str::to_owned).collect();
        let env = EngineEnv::only(self.settings.environment.clone());
        let command = Invocation::parse(&words, &env).expect("a command");
        let module = Loader::new(Engine::Tofu, &self.files).module("app");
        describe(
            self.settings.clone(),
            module,
            &self.files,
            &|file| read_attributes(&self.files, file),
            &command,
        )
    }

    fn state(&self) -> String {
        match self.model().state() {
            Ok(state) => state.map_or("none".to_owned(), |state| state.shown),
            Err(why) => format!("unknown: {}", why.text()),
        }
    }
}

fn file(name: &str, text: &str) -> Result<VariableFile> {
    Ok(VariableFile { name: name.to_owned(), content: text.into() })
}

const CHOSEN_BY_VARIABLE: &str = r#"
variable "name" { default = "default" }
terraform {
  backend "local" { path = var.name }
}
"#;

#[test]
fn each_source_of_a_variable_beats_those_before_it() {
    let steps: [(&str, Step); 8] = [
        ("default", |_| {}),
        ("environment", |case| case.set("TF_VAR_name", "environment")),
        ("tfvars", |case| case.write("app/terraform.tfvars", "name = \"tfvars\"")),
        ("auto", |case| case.write("app/z.auto.tfvars", "name = \"auto\"")),
        ("first", |case| case.settings.variable_files.push(file("z.tfvars", "name = \"first\""))),
        ("second", |case| {
            case.settings.variable_files.push(file("a.json", "\u{feff}{\"name\": \"second\"}\r\n"));
        }),
        ("arguments", |case| case.set("TF_CLI_ARGS_plan", "-var name=arguments")),
        ("typed", |case| {
            case.write("typed.tfvars", "name = \"typed\"");
            case.line += " -var-file=typed.tfvars";
        }),
    ];
    let mut case = Case::new(CHOSEN_BY_VARIABLE);
    for (value, step) in steps {
        step(&mut case);
        assert_eq!(case.state(), format!("local path=app/{value}"));
    }
}

#[test]
fn each_source_of_a_backend_setting_beats_those_before_it() {
    let steps: [(&str, Step); 5] = [
        ("default", |_| {}),
        ("arguments", |case| case.set("TF_CLI_ARGS_init", "-backend-config=path=arguments")),
        ("file", |case| case.settings.backend_config_files.push(file("a.hcl", "path = \"file\""))),
        ("attribute", |case| {
            case.settings.backend_config.insert("path".to_owned(), "attribute".to_owned());
        }),
        ("typed", |case| case.line = "init -backend-config=path=typed".to_owned()),
    ];
    let mut case = Case::new(CHOSEN_BY_VARIABLE);
    for (value, step) in steps {
        step(&mut case);
        assert_eq!(case.state(), format!("local path=app/{value}"));
    }
}

#[test]
fn an_address_that_cannot_be_known_says_why() {
    let cases: [(&str, Step); 4] = [
        ("var.name is another root's output", |case| {
            case.settings.awaited_inputs.insert("name".to_owned());
        }),
        ("generated", |case| case.settings.variable_files.push(Err(problem!("generated")))),
        ("generated", |case| case.settings.backend_config_files.push(Err(problem!("generated")))),
        ("absent.tfvars", |case| case.line += " -var-file=absent.tfvars"),
    ];
    for (why, step) in cases {
        let mut case = Case::new(CHOSEN_BY_VARIABLE);
        step(&mut case);
        let state = case.state();
        assert!(state.starts_with("unknown: ") && state.contains(why), "{state}");
    }
}

#[test]
fn a_root_with_no_backend_has_an_address_only_if_its_state_lasts() {
    let mut case = Case::new("");
    assert_eq!(case.state(), "none");
    case.settings.has_lasting_state = true;
    case.set("TF_WORKSPACE", "prod");
    assert_eq!(case.state(), "local path=app/terraform.tfstate.d/prod/terraform.tfstate");
}

#[test]
fn a_read_has_the_address_of_the_root_that_writes_it() {
    let mut writer = Case::new(CHOSEN_BY_VARIABLE);
    writer.settings.inputs.insert("name".to_owned(), "\"../states/net\"".to_owned());
    let reader = Case::new(
        r#"data "terraform_remote_state" "net" {
             backend = "local"
             config  = { path = "/src/states/net" }
           }"#,
    );
    let model = reader.model();
    let reads = model.state_reads(&model.all_scopes(&mut NoCalls, ()));
    let written = writer.model().state().expect("an address").expect("a state");
    let [read] = &reads[..] else { panic!("{} reads", reads.len()) };
    assert_eq!(read.state.as_ref().expect("an address").identity, written.identity);
}

#[test]
fn nothing_may_override_an_input_unnoticed() {
    let cases: [(&str, Step); 5] = [
        ("", |case| case.set("TF_VAR_name", "weaker")),
        ("app/a.auto.tfvars:1", |case| case.write("app/a.auto.tfvars", "name = 1")),
        ("b.tfvars:2", |case| case.settings.variable_files.push(file("b.tfvars", "\nname = 1"))),
        ("has its own inputs.auto", |case| case.write("app/inputs.auto.tfvars.json", "{}")),
        ("\"other\" is not a variable", |case| {
            case.settings.inputs.insert("other".to_owned(), "1".to_owned());
        }),
    ];
    for (error, step) in cases {
        let mut case = Case::new(CHOSEN_BY_VARIABLE);
        case.settings.inputs.insert("name".to_owned(), "\"input\"".to_owned());
        step(&mut case);
        match case.model().check_inputs(&case.files) {
            Ok(()) => assert_eq!((error, &*case.state()), ("", "local path=app/input")),
            Err(problem) => {
                assert!(!error.is_empty() && problem.to_string().contains(error), "{problem}")
            }
        }
    }
}
