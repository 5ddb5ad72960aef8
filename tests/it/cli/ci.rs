//! The recipes for GitHub and GitLab, started as their runners would start them.

use std::process::Command;

use yaml_rust2::{Yaml, YamlLoader};

use super::shell::*;
use crate::support::issuer::*;
use crate::support::*;

/// The lock that the recipes take for the repository acme/shop.
pub const LOCK: &str = "prod:acme/shop:deploy";

pub fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/examples/{name}")).unwrap()
}

fn yaml(name: &str) -> Yaml {
    YamlLoader::load_from_str(&example(name)).unwrap().remove(0)
}

fn entries(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().unwrap().iter().map(|(key, value)| (key.as_str().unwrap(), value))
}

/// A CI system that runs the recipes against a service which knows only the example's keys, and an admin.
pub struct Ci {
    pub shell: Shell,
    pub admin: Client,
    pub issuer: std::sync::Arc<Issuer>,
    pub deployment: Deployment,
}

impl Ci {
    pub async fn start(store: impl AsyncFn(&[&str]) -> Deployment) -> Self {
        let (issuer, file) = (Issuer::start().await, tempfile::NamedTempFile::new().unwrap());
        let keys = example("keys.toml")
            .replace("https://token.actions.githubusercontent.com", &issuer.url)
            .replace("https://gitlab.com", &issuer.url);
        let admin = format!(
            "[[keys]]\nname = 'ops'\nrole = 'admin'\nissuer = '{}'\naudience = 'lockstock'\nclaims = {{ sub = 'ann' }}",
            issuer.url
        );
        std::fs::write(&file, keys + &admin).unwrap();
        let deployment = store(&["--keys-file", file.path().to_str().unwrap()]).await;
        let token = issuer.token(&json!({"sub": "ann", "exp": 1u64 << 33}));
        let (shell, admin) = (Shell::new(deployment.a.url()), deployment.b.with_api_key(&token));
        shell.write("admin.token", token);
        shell.script("deploy.sh", "#!/bin/sh\ncd \"$ROOT\" && echo $NUMBER >> deployed");
        let commit = "git init -q && git add deploy.sh && git -c user.name=a -c user.email=a@example.com commit -qm v1";
        shell.run(&format!("ln -s . release && {commit} && git tag v1")).await.ok();
        Self { shell, admin, issuer, deployment }
    }

    pub async fn embedded() -> Self {
        Self::start(Deployment::embedded).await
    }

    /// Runs `lockstock` as the admin.
    pub async fn lockstock(&self, arguments: &str) -> Ended {
        self.shell.run(&format!("lockstock {arguments} --api-key-file admin.token")).await
    }

    fn command(&self, program: &str, number: u32) -> Command {
        let mut command = self.shell.command(program);
        command.env("NUMBER", number.to_string()).env("ROOT", self.shell.path(""));
        command
    }

    /// The workflow's last step. The runner starts Node.js on the action's file, with each input in a variable.
    pub fn github_step(&self, number: u32, is_hotfix: bool) -> Command {
        let (action, workflow) =
            (yaml("github/actions/lockstock/action.yml"), yaml("github/workflows/deploy.yml"));
        let with = &workflow["jobs"]["deploy"]["steps"].as_vec().unwrap().last().unwrap()["with"];
        let mut node = self.command("node", number);
        node.arg(format!(
            "{ROOT}/examples/github/actions/lockstock/{}",
            action["runs"]["main"].as_str().unwrap()
        ));
        for (name, input) in entries(&action["inputs"]) {
            let value = with[name].as_str().or(input["default"].as_str()).unwrap();
            let value = value
                .replace("${{ vars.LOCKSTOCK_URL }}", self.deployment.a.url())
                .replace("${{ github.repository }}", "acme/shop")
                .replace("${{ github.run_number }}", &number.to_string())
                .replace("${{ inputs.hotfix }}", if is_hotfix { "true" } else { "" })
                .replace("${{ inputs.version || github.sha }}", &format!("commit-{number}"));
            assert!(!value.contains("${{"), "{value}");
            node.env(format!("INPUT_{}", name.to_uppercase()), value);
        }
        node.envs(self.issuer.github_variables(if is_hotfix { "hotfix" } else { "production" }));
        node.env("GITHUB_SERVER_URL", "https://hub.example").env("GITHUB_REPOSITORY", "acme/shop");
        node.env("GITHUB_RUN_ID", number.to_string())
            .env("GITHUB_OUTPUT", format!("output-{number}"));
        node
    }

    /// A job of the GitLab file. Only its `script` is run, as if it had a `before_script` of its own.
    pub fn gitlab_job(&self, name: &str, number: u32) -> Command {
        let job = &yaml("gitlab-ci.yml")[name];
        assert!(
            job["rules"][0]["if"]
                .as_str()
                .unwrap()
                .starts_with("$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH &&")
        );
        let lines = job["script"].as_vec().unwrap().iter().map(|line| line.as_str().unwrap());
        let mut sh = self.command("sh", number);
        sh.args(["-ec", &lines.collect::<Vec<_>>().join("\n")]);
        for (variable, token) in entries(&job["id_tokens"]) {
            let mut claims = gitlab_claims(job["environment"].as_str().unwrap());
            claims["aud"] = token["aud"].as_str().into();
            sh.env(variable, self.issuer.token(&claims));
        }
        sh.env("CI_PROJECT_PATH", "acme/shop").env("CI_PIPELINE_IID", number.to_string());
        sh.env("CI_COMMIT_SHA", format!("commit-{number}")).env("ROLLBACK_TO", "v1");
        sh.env("CI_JOB_URL", format!("https://lab.example/{name}/{number}"));
        sh
    }

    pub fn curl_job(&self, number: u32, command: &[&str]) -> Command {
        let mut bash = self.command("deploy-with-curl.sh", number);
        bash.args(command).env("LOCK_NAME", LOCK).env("LOCK_SEQUENCE", number.to_string());
        bash.env("LOCKSTOCK_API_KEY", self.issuer.token(&gitlab_claims("production")));
        bash
    }
}
