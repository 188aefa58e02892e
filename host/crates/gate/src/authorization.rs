//! Whose word an effect needs: the grant's, or a person's.

use host_core::grant::{Grant, Permission};
use host_core::text::one_line;
use host_core::types::{DetailFormat, Digest, ErrorCode, Rule, ToolError};
use url::Url;

#[derive(Clone)]
pub enum Authorization {
    /// With the reason, for the log.
    Granted(&'static str),
    NeedsApproval(Approval),
}

#[derive(Clone)]
pub struct Approval {
    /// Why a person is asked, for the log.
    pub cause: &'static str,
    /// It completes "the agent wants to".
    pub summary: String,
    pub detail: Option<String>,
    pub format: DetailFormat,
    pub scope: Option<&'static str>,
    /// What "always" would allow.
    pub rule: Option<Rule>,
    /// Of exactly what is to be allowed.
    pub fingerprint: Digest,
}

impl Approval {
    /// The scope that covers every change to a file.
    pub const FILE_CHANGES: &str = "file changes";
    /// The scope that covers calls with the same fingerprint.
    pub const REPEATS: &str = "repeats of this exact call";

    /// The scope of an approval that always lasts for the run.
    pub const HOST: &str = "such requests to this host";

    pub fn new(cause: &'static str, summary: String, exactly: &impl serde::Serialize) -> Self {
        let fingerprint = Digest::of_json(exactly);
        Self {
            cause,
            summary,
            detail: None,
            format: DetailFormat::Text,
            scope: None,
            rule: None,
            fingerprint,
        }
    }

    pub fn showing(self, format: DetailFormat, detail: String) -> Self {
        Self { detail: Some(detail), format, ..self }
    }

    /// The same for changes to files, which a person can allow all at once.
    pub fn of_changes(self, diff: String) -> Self {
        Self {
            scope: Some(Self::FILE_CHANGES),
            rule: Some(Rule::FileChanges),
            ..self.showing(DetailFormat::Diff, diff)
        }
    }
}

impl Authorization {
    pub const WITHIN_GRANT: Self = Self::Granted("within the grant");
    pub const ON_NETWORK: Self = Self::Granted("within permissions.network");

    /// For a write under `permission`. `describe` gets the cause, and is called only if a person must be asked.
    pub fn to_write(
        permission: Permission,
        describe: impl FnOnce(&'static str) -> Result<Approval, ToolError>,
    ) -> Result<Self, ToolError> {
        match permission {
            Permission::Allow => Ok(Self::Granted("permissions.writes is allow")),
            Permission::Confirm => describe("permissions.writes is confirm").map(Self::NeedsApproval),
            Permission::Deny => {
                Err(ErrorCode::Denied.error("this is a write, and permissions.writes is deny; do without it"))
            }
        }
    }

    /// The same for a change to files, some of which may be guarded.
    pub fn to_change(
        permission: Permission,
        is_guarded: bool,
        describe: impl FnOnce(&'static str) -> Result<Approval, ToolError>,
    ) -> Result<Self, ToolError> {
        if !is_guarded || permission == Permission::Deny {
            return Self::to_write(permission, describe);
        }
        // To allow all file changes is not to allow these.
        let approval =
            describe("agents, editors, shells or CI obey it, and the root's `writable` does not name it")?;
        Ok(Self::NeedsApproval(Approval { scope: None, rule: None, ..approval }))
    }

    /// For a request that is not GET or HEAD.
    pub fn to_change_site(grant: &Grant, method: &str, url: &Url) -> Result<Self, ToolError> {
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        match grant.network_write_permission(host, port) {
            Permission::Allow => Ok(Self::Granted("this host may be written to")),
            Permission::Deny => Err(ErrorCode::Denied.error(format!(
                "a {method} request to {host} is a write, and permissions.writes is deny; do without it"
            ))),
            Permission::Confirm => {
                let summary =
                    format!("send {host}:{port} requests that may change things, for the rest of this run");
                let approval =
                    Approval::new("permissions.writes is confirm", summary, &(Approval::HOST, host, port));
                let detail = Some(format!("The first is {method} {}", one_line(url.as_str(), 500)));
                Ok(Self::NeedsApproval(Approval { detail, scope: Some(Approval::HOST), ..approval }))
            }
        }
    }
}
