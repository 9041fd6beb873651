//! AWS profiles, from the files that Amazon's own tools keep.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, fs};

use configparser::ini::Ini;
use dally_format::error::{Result, invalid};
use object_store::aws::AmazonS3ConfigKey as Key;

use crate::settings::Pairs;

const READ: [(&str, Key); 8] = [
    ("aws_access_key_id", Key::AccessKeyId),
    ("aws_secret_access_key", Key::SecretAccessKey),
    ("aws_session_token", Key::Token),
    ("web_identity_token_file", Key::WebIdentityTokenFile),
    ("role_arn", Key::RoleArn),
    ("role_session_name", Key::RoleSessionName),
    ("region", Key::DefaultRegion),
    ("endpoint_url", Key::Endpoint),
];

/// Ways to get keys that need another program or service.
const REFUSED: [&str; 4] = ["sso_session", "sso_start_url", "login_session", "credential_process"];

type Section = HashMap<String, String>;

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ProfileFiles {
    config: IniFile,
    credentials: IniFile,
}

#[derive(PartialEq, Eq, Hash)]
struct IniFile {
    path: PathBuf,
    /// `None` if there is no such file. Tools rewrite it when they renew a session.
    modified: Option<SystemTime>,
}

fn parser() -> Ini {
    let mut parser = Ini::new_cs();
    parser.set_inline_comment_symbols(Some(&[]));
    parser.set_multiline(true);
    parser
}

fn section(file: &Ini, name: &str) -> Option<Section> {
    let entries = file.get_map_ref().get(name)?.clone().into_iter();
    let entries = entries.filter_map(|(key, value)| Some((key.to_ascii_lowercase(), value?)));
    Some(entries.filter(|(_, value)| !value.is_empty()).collect())
}

impl IniFile {
    fn find(variable: &str, name: &str) -> Self {
        let usual = || env::home_dir().unwrap_or_default().join(".aws").join(name);
        let path = env::var_os(variable).map_or_else(usual, PathBuf::from);
        Self { modified: fs::metadata(&path).and_then(|found| found.modified()).ok(), path }
    }

    fn read(&self) -> Result<Ini> {
        let mut file = parser();
        if self.modified.is_some() {
            let wrong = |cause| invalid(format!("cannot read {}: {cause}", self.path.display()));
            file.load(&self.path).map_err(wrong)?;
        }
        Ok(file)
    }
}

impl ProfileFiles {
    pub fn find() -> Self {
        Self {
            config: IniFile::find("AWS_CONFIG_FILE", "config"),
            credentials: IniFile::find("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        }
    }

    /// The settings of the profile `named`, or else those of the default one, if there is one.
    pub fn read(&self, named: Option<&str>) -> Result<Pairs<Key>> {
        let (name, config) = (named.unwrap_or("default"), self.config.read()?);
        let sections = [
            section(&config, &format!("profile {name}")).or_else(|| section(&config, name)),
            section(&self.credentials.read()?, name),
        ];
        if named.is_some() && sections.iter().all(Option::is_none) {
            let (config, credentials) =
                (self.config.path.display(), self.credentials.path.display());
            let cause = format!("there is no AWS profile {name:?} in {credentials} or {config}");
            return Err(invalid(cause));
        }
        let mut profile: Section = sections.into_iter().flatten().flatten().collect();
        if let Some(setting) = refused_setting(&profile) {
            return Err(invalid(format!(
                "the AWS profile {name:?} gets its keys by {setting}, which Dally does not follow; \
                 `aws configure export-credentials --format env` prints them as variables"
            )));
        }
        if let Some(endpoint) = s3_endpoint(&profile, &config) {
            profile.insert("endpoint_url".into(), endpoint);
        }
        Ok(READ.iter().filter_map(|(name, key)| Some((*key, profile.remove(*name)?))).collect())
    }
}

fn refused_setting(profile: &Section) -> Option<&'static str> {
    let has = |name: &str| profile.contains_key(name);
    // Any keys beside such a role are only those that assume it.
    if has("role_arn") && !has("web_identity_token_file") {
        return Some("role_arn");
    }
    REFUSED.into_iter().find(|name| has(name) && !has("aws_access_key_id"))
}

/// A profile may name a section in which each service has indented settings of its own.
fn s3_endpoint(profile: &Section, config: &Ini) -> Option<String> {
    let mut services = section(config, &format!("services {}", profile.get("services")?))?;
    let mut s3 = parser();
    s3.read(services.remove("s3")?).ok()?;
    s3.get("default", "endpoint_url")
}
