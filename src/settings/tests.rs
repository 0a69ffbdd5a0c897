use std::fs;

use tempfile::TempDir;

use super::*;

/// A directory for `settings.toml`, which `ROLLCALL_CONFIG` names.
struct Sources(TempDir);

impl Sources {
    fn with_file(text: &str) -> Self {
        let sources = Self(TempDir::new().unwrap());
        fs::write(sources.path("settings.toml"), text).unwrap();
        sources
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `variables` are `NAME=VALUE` words.
    fn environment(&self, variables: &str) -> impl Fn(&str) -> Option<OsString> {
        move |name| {
            let value = variables.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            value.map(OsString::from).or((name == "ROLLCALL_CONFIG").then(|| self.path("settings.toml").into()))
        }
    }

    fn load(&self, flags: &str, variables: &str) -> Result<Settings, SettingsError> {
        Settings::load_with(words(flags), &self.environment(variables))
    }

    fn error(&self, flags: &str, variables: &str) -> String {
        let error = self.load(flags, variables).unwrap_err().to_string();
        assert!(!error.contains(['\n', '\r']), "{error}");
        error.replace(&format!("{}/", self.0.path().display()), "")
    }
}

fn words(flags: &str) -> Vec<OsString> {
    flags.split(' ').filter(|word| !word.is_empty()).map(OsString::from).collect()
}

#[test]
fn the_defaults_are_the_documented_ones() {
    let settings = Settings::default();
    assert_eq!((settings.data_dir, settings.listen), ("./rollcall-data".into(), ([127, 0, 0, 1], 7181).into()));
    let times = [settings.min_session_timeout, settings.max_session_timeout, settings.heartbeat_interval];
    assert_eq!(times, [4000, 40_000, 50].map(Duration::from_millis));
    assert_eq!((settings.snapshot_after, settings.cluster, settings.insecure), (64 << 20, None, false));
}

#[test]
fn every_flag_is_named_after_its_field_and_its_help_names_its_variable() {
    for setting in Settings::command().get_arguments() {
        assert_eq!(layers::flag(layers::name_of(setting)), format!("--{}", setting.get_long().unwrap()));
    }
    let Err(SettingsError::Help(help)) = Settings::load(words("--help")) else { panic!("no help") };
    assert!(help.to_string().contains("[env: ROLLCALL_DATA_DIR]"), "{help}");
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let sources = Sources::with_file("id = 3");
    for (flags, variables, id) in [
        ("--id 1", "ROLLCALL_ID=2", Some(1)),
        ("--id 1 --", "ROLLCALL_ID=junk", Some(1)),
        ("", "ROLLCALL_ID=2", Some(2)),
        ("", "ROLLCALL_ID=", Some(3)),
        ("", "ROLLCALL_CONFIG=", None),
    ] {
        assert_eq!(sources.load(flags, variables).unwrap().id, id, "{flags} {variables}");
    }
}

#[test]
fn a_switch_can_be_turned_off_again() {
    let sources = Sources::with_file("insecure = true");
    for (flags, variables, insecure) in [
        ("", "", true),
        ("", "ROLLCALL_INSECURE=0", false),
        ("", "ROLLCALL_INSECURE=false", false),
        ("--insecure", "ROLLCALL_INSECURE=0", true),
        ("--insecure=false", "ROLLCALL_INSECURE=1", false),
    ] {
        assert_eq!(sources.load(flags, variables).unwrap().insecure, insecure, "{flags} {variables}");
    }
}

#[test]
fn only_paths_in_the_file_are_relative_to_it() {
    let sources = Sources::with_file("\u{feff}data-dir = 'data'\r\ntls_ca = '/ca.pem'\r\nsnapshot_after = 1_000\r\n");
    let settings = sources.load("--tls-cert a.pem", "ROLLCALL_TLS_KEY=a.key").unwrap();
    assert_eq!((settings.data_dir, settings.snapshot_after), (sources.path("data"), 1000));
    let files = [settings.tls_ca, settings.tls_cert, settings.tls_key];
    assert_eq!(files, ["/ca.pem", "a.pem", "a.key"].map(|path| Some(path.into())));
}

#[test]
fn the_cluster_is_a_string_an_array_or_a_table() {
    for text in ["cluster = '1=a:1,2=b:1'", "cluster = ['1=a:1', '2=b:1']", "[cluster]\n1 = 'a:1'\n2 = 'b:1'"] {
        let settings = Sources::with_file(text).load("--id 2", "").unwrap();
        assert_eq!(settings.cluster.unwrap().to_string(), "1=a:1,2=b:1", "{text}");
    }
}

#[test]
fn a_list_needs_only_its_field_and_is_replaced_whole() {
    #[derive(Args)]
    struct WithList {
        #[arg(long)]
        config: Option<PathBuf>,
        #[arg(long)]
        ports: Vec<u16>,
    }
    let command = layers::prepare(WithList::augment_args(Command::new("serve")));
    let sources = Sources::with_file("ports = [1, 2]");
    for (flags, variables, ports) in
        [("", "", [1, 2]), ("", "ROLLCALL_PORTS=3,4", [3, 4]), ("--ports 5 --ports 6", "", [5, 6])]
    {
        let (matches, _) = layers::merge(&command, words(flags), &sources.environment(variables)).unwrap();
        assert_eq!(WithList::from_arg_matches(&matches).unwrap().ports, ports);
    }
}

#[test]
fn an_error_in_the_file_names_its_key_and_line() {
    for (text, expected) in [
        ("\ndatadir = 'x'", "datadir (settings.toml, line 2): unknown key; did you mean data_dir?"),
        ("\n\n[zzz]\na = 1", "zzz (settings.toml, line 3): unknown key; `rollcall serve --help`"),
        ("\"a\\nb\" = 1", "a\\nb (settings.toml, line 1): unknown key"),
        ("config = 'x'", "config (settings.toml, line 1): one file cannot name another"),
        ("data-dir = 'a'\ndata_dir = 'b'", "data_dir (settings.toml, line 2): is also set as data-dir ("),
        ("data_dir = ''", "data_dir (settings.toml, line 1): a value is required"),
        ("data_dir = ['a']", "data_dir (settings.toml, line 1): expected a string"),
        ("heartbeat_interval = 50", "heartbeat_interval (settings.toml, line 1): invalid value '50': expected a"),
        ("id = 1\r\nlisten = localhost", "settings.toml, line 2: not valid TOML: "),
    ] {
        let error = Sources::with_file(text).error("", "");
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn other_errors_name_their_flag_or_variable() {
    let sources = Sources::with_file("");
    for (flags, variables, expected) in [
        ("--lisen x", "", "unexpected argument '--lisen' found; tip: a similar argument exists: '--listen'"),
        ("--listen x", "", "invalid value 'x' for '--listen <IP:PORT>': expected an IP address"),
        ("", "ROLLCALL_ID=a\nb", "ROLLCALL_ID: invalid value 'a b': "),
        ("", "ROLLCALL_INSECURE=maybe", "ROLLCALL_INSECURE: invalid value 'maybe'"),
        ("--config missing.toml", "", "--config: cannot read missing.toml: "),
        ("--cluster 1=a:1", "", "--cluster: needs --id"),
        ("--join", "", "--join: needs --id and --cluster"),
        ("--id 2", "ROLLCALL_CLUSTER=1=a:1", "--id: 2 is not among the members in ROLLCALL_CLUSTER: 1=a:1"),
        ("--min-session-timeout 1m", "", "--min-session-timeout: 1m is longer than the default --max-session-timeout"),
        ("--tls-cert a", "", "--tls-cert: also needs --tls-ca and --tls-key"),
        ("--tls-ca a --tls-cert b --tls-key c", "ROLLCALL_INSECURE=1", "ROLLCALL_INSECURE: conflicts with --tls-ca"),
    ] {
        let error = sources.error(flags, variables);
        assert!(error.starts_with(expected), "{error}");
    }
}
