//! `host doctor`.

use std::path::PathBuf;

use anyhow::Result;
use host::{Health, Runner};

use super::Exit;
use super::options::Global;
use super::output::{print, print_json};

pub async fn doctor(config: Option<PathBuf>, env_file: Option<PathBuf>, global: &Global) -> Result<Exit> {
    let config =
        config.or_else(|| Some(PathBuf::from(super::options::DEFAULT_CONFIG)).filter(|path| path.exists()));
    let diagnosis = match config {
        Some(config) => {
            let runner = Runner::builder(config).env_file(env_file).store(global.store.clone()).build()?;
            let mut diagnosis = runner.diagnose().await?;
            diagnosis.findings.extend(host_server::diagnose_channels(&runner).await);
            diagnosis
        }
        None => Runner::diagnose_defaults(env_file, global.store.clone()).await?,
    };
    if global.json {
        print_json(&diagnosis)?;
    } else {
        for finding in &diagnosis.findings {
            let fix = finding.fix.as_ref().map(|fix| format!("\n{:20}Fix: {fix}", "")).unwrap_or_default();
            print(&format!("{:9}{:11}{}{fix}", finding.health, finding.name, finding.detail))?;
        }
    }
    let is_broken = diagnosis.findings.iter().any(|finding| finding.health == Health::Broken);
    Ok(if is_broken { Exit::Failed } else { Exit::Completed })
}
