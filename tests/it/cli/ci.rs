//! The recipes for GitHub and GitLab, started as their runners would start them.

use std::process::Command;

use yaml_rust2::{Yaml, YamlLoader};

use super::shell::*;

pub fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/examples/{name}")).unwrap()
}

fn yaml(name: &str) -> Yaml {
    YamlLoader::load_from_str(&example(name)).unwrap().remove(0)
}

fn entries(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().unwrap().iter().map(|(key, value)| (key.as_str().unwrap(), value))
}

/// The action's step as a runner would start it, with the inputs of the workflow's step `index`.
pub fn github_step(shell: &Shell, url: &str, job: &str, index: usize) -> Command {
    let (action, workflow) =
        (yaml("github/actions/lockstock/action.yml"), yaml("github/workflows/deploy.yml"));
    let (step, with) =
        (&action["runs"]["steps"][0], &workflow["jobs"]["deploy"]["steps"][index]["with"]);
    let mut bash = shell.command("bash");
    bash.args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
    for (variable, expression) in entries(&step["env"]) {
        let input =
            expression.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        let value =
            match with[input].as_str().or(action["inputs"][input]["default"].as_str()).unwrap() {
                "${{ vars.LOCKSTOCK_URL }}" => url,
                "${{ secrets.LOCKSTOCK_API_KEY }}" => "",
                "${{ github.run_number }}" => "7",
                literal => literal,
            };
        bash.env(variable, value);
    }
    std::fs::create_dir_all(shell.path(job)).unwrap();
    let (saved, output) = (format!("{job}/env"), format!("{job}/output"));
    bash.envs(shell.read(&saved).lines().filter_map(|line| line.split_once('=')));
    bash.envs([("GITHUB_ENV", &*saved), ("GITHUB_OUTPUT", &output), ("RUNNER_TEMP", job)]);
    bash.envs([
        ("GITHUB_SERVER_URL", "https://hub.example"),
        ("GITHUB_REPOSITORY", "o/r"),
        ("GITHUB_RUN_ID", "7"),
    ]);
    bash
}

/// A job of the GitLab file, in the pipeline with this number.
pub fn gitlab_job(shell: &Shell, job: &str, pipeline: u32) -> Command {
    let file = yaml("gitlab-ci.yml");
    // Only `script` is run, as if the job had replaced every other section with its own.
    let lines = file[job]["script"].as_vec().unwrap().iter().map(|line| line.as_str().unwrap());
    let mut sh = shell.command("sh");
    sh.args(["-ec", &lines.collect::<Vec<_>>().join("\n")]);
    sh.env("CI_PIPELINE_IID", pipeline.to_string());
    sh.env("CI_JOB_URL", format!("https://lab.example/{job}/{pipeline}"));
    sh
}
