//! Whose credentials sign a request. Each test runs in an environment of its own making.

use std::path::Path;
use std::{env, fs};

use dally::{Result, StoreOptions, Table};

use crate::files::small;
use crate::server::{Request, Server};
use crate::support::assert_fails;
use crate::support::process::alone_under;

/// Runs `test` with no variables of the clouds but these, and a home folder of its own.
fn under(variables: &[&str], test: impl FnOnce(&Probe)) {
    let home = tempfile::tempdir().unwrap();
    let home = format!("HOME={}", home.path().display());
    let prefixes = ["AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT", "IDENTITY_ENDPOINT"];
    let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let inherited =
        Vec::from_iter(inherited.filter(|name| prefixes.iter().any(|one| name.starts_with(one))));
    let mut launcher = Vec::from_iter(inherited.iter().flat_map(|name| ["-u", name]));
    launcher.push(&home);
    launcher.extend(variables);
    alone_under(&launcher, |_| {
        let server = Server::start();
        server.put("/bucket/a.dally", small(0..1));
        test(&Probe(server));
    });
}

fn write_at_home(name: &str, text: &str) -> String {
    let path = Path::new(&env::var("HOME").unwrap()).join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

struct Probe(Server);

impl Probe {
    /// The last request made to open a file. Even one for credentials would stay on loopback.
    fn request(&self, scheme: &str, settings: &[(&str, &str)]) -> Result<Request> {
        let endpoints = ["endpoint", "google_base_url", "metadata_endpoint", "msi_endpoint"];
        let endpoints = endpoints.map(|key| (key, self.0.url.as_str()));
        let all = endpoints.iter().chain(&[("max_retries", "0")]).chain(settings);
        let options = all.fold(StoreOptions::default(), |all, (key, value)| all.set(key, *value));
        Table::open_url(&format!("{scheme}://bucket/a.dally"), &options)?;
        Ok(self.0.state().log.pop().unwrap())
    }

    /// The key, region and session token of a request to S3.
    fn s3(&self, settings: &[(&str, &str)]) -> String {
        let headers = self.request("s3", settings).unwrap().headers;
        let scope = headers["authorization"].split_once("Credential=").unwrap().1;
        let scope = Vec::from_iter(scope.split('/'));
        let token = headers.get("x-amz-security-token").map_or("-", String::as_str);
        format!("{} {} {token}", scope[0], scope[2])
    }
}

#[test]
fn given_s3_keys_replace_the_environment_s() {
    let variables = [
        "AWS_ACCESS_KEY_ID=theirs",
        "AWS_SECRET_ACCESS_KEY=secret",
        "AWS_SESSION_TOKEN=their-token",
        "AWS_REGION=eu-west-1",
        "AWS_PROFILE=unread",
    ];
    under(&variables, |probe| {
        let keys = [("access_key_id", "mine"), ("secret_access_key", "secret")];
        assert_eq!(probe.s3(&[]), "theirs eu-west-1 their-token");
        assert_eq!(probe.s3(&keys), "mine eu-west-1 -");
        assert_eq!(probe.s3(&[keys[0], keys[1], ("token", "own")]), "mine eu-west-1 own");
        assert_fails(probe.request("s3", &keys[..1]), &["SecretAccessKey"]);

        write_at_home(".aws/credentials", "[p]\naws_access_key_id=p\naws_secret_access_key=s");
        assert_eq!(probe.s3(&[("profile", "p")]), "p eu-west-1 -");
    });
}

#[test]
fn given_azure_credentials_replace_the_environment_s() {
    let variables = [
        "AZURE_STORAGE_ACCOUNT_NAME=test",
        "AZURE_STORAGE_ACCOUNT_KEY=dGVzdA==",
        "AZURE_STORAGE_TOKEN=theirs",
    ];
    under(&variables, |probe| {
        let signed = |settings| probe.request("az", settings).unwrap();
        assert_eq!(signed(&[]).headers["authorization"], "Bearer theirs");
        let by_key = signed(&[("account_key", "bWluZQ==")]);
        assert!(by_key.headers["authorization"].starts_with("SharedKey test:"));
        let by_sas = signed(&[("sas_token", "sig=mine")]);
        assert_eq!((&*by_sas.query, by_sas.headers.get("authorization")), ("sig=mine", None));
    });
}

#[test]
fn given_google_credentials_replace_the_environment_s() {
    under(&["GOOGLE_BEARER_TOKEN=theirs"], |probe| {
        let bearer =
            |settings| probe.request("gs", settings).unwrap().headers.remove("authorization");
        assert_eq!(bearer(&[]).unwrap(), "Bearer theirs");
        let account =
            r#"{"disable_oauth":true,"client_email":"","private_key":"","private_key_id":""}"#;
        assert!(
            !bearer(&[("service_account_key", account)]).unwrap_or_default().contains("theirs")
        );

        let path = write_at_home("identity.json", r#"{"type": "external_account"}"#);
        for key in ["application_credentials", "service_account"] {
            assert_fails(probe.request("gs", &[(key, &path)]), &["workload identity"]);
        }
    });
}

const CREDENTIALS: &str = "\
[default]
aws_access_key_id = usual
aws_secret_access_key = secret

# Renewed each hour.
[Work]
aws_access_key_id = work
aws_secret_access_key = secret
aws_session_token = a#b;c==
";

const CONFIG: &str = "\
[profile Work]
region = eu-north-1
s3 =
  region = nested

[profile single]
sso_session = company

[profile role]
role_arn = arn:aws:iam::1:role/reader
source_profile = default

[profile program]
credential_process = /bin/false
";

#[test]
fn the_default_profile_is_read_when_there_are_no_keys() {
    under(&["AWS_SESSION_TOKEN=stale"], |probe| {
        let path = write_at_home(".aws/credentials", CREDENTIALS);
        assert_eq!(probe.s3(&[]), "usual us-east-1 -");

        fs::write(&path, CREDENTIALS.replace("usual", "renewed")).unwrap();
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(probe.s3(&[]), "renewed us-east-1 -");
    });
}

#[test]
fn a_named_profile_is_read_or_refused_by_name() {
    under(&["AWS_PROFILE=Work"], |probe| {
        write_at_home(".aws/credentials", CREDENTIALS);
        write_at_home(".aws/config", CONFIG);
        assert_eq!(probe.s3(&[]), "work eu-north-1 a#b;c==");
        assert_eq!(probe.s3(&[("region", "auto")]), "work auto a#b;c==");
        for (name, cause) in [
            ("single", "sso_session"),
            ("role", "role_arn"),
            ("program", "credential_process"),
            ("absent", "no AWS profile"),
        ] {
            assert_fails(probe.request("s3", &[("profile", name)]), &[name, cause]);
        }
        let unsigned = probe.request("s3", &[("profile", "single"), ("skip_signature", "true")]);
        assert!(!unsigned.unwrap().headers.contains_key("authorization"));
    });
}

#[test]
fn a_default_profile_that_cannot_be_used_gives_way_to_the_instance_role() {
    under(&[], |probe| {
        let roles = "/latest/meta-data/iam/security-credentials/";
        let keys = r#"{"AccessKeyId": "role", "SecretAccessKey": "secret", "Token": "lent",
                       "Expiration": "2999-01-01T00:00:00Z"}"#;
        let profiles = [
            ("sso_session = company", "sso_session"),
            ("role_arn = arn:aws:iam::1:role/reader", "role_arn"),
            ("credential_process = /bin/false", "credential_process"),
            ("[unclosed", "cannot read"),
        ];
        for (number, (setting, cause)) in profiles.into_iter().enumerate() {
            write_at_home(".aws/config", &format!("[default]\n{setting}\n"));
            // Other settings get another client, which has no keys yet.
            let region = format!("region-{number}");
            let settings = [("region", region.as_str())];

            probe.0.state().objects.remove(roles);
            assert_fails(probe.request("s3", &settings), &[cause, "instance metadata service"]);

            probe.0.put(roles, "reader".into());
            probe.0.put(&format!("{roles}reader"), keys.into());
            assert_eq!(probe.s3(&settings), format!("role {region} lent"));
            assert_fails(probe.request("s3", &[("profile", "default")]), &[cause]);
        }
    });
}
