//! The text of the systemd unit and the launchd agent.

use std::path::Path;

use approvald_core::Home;

use crate::setup::text_of;

pub fn unit(program: &Path, home: &Home) -> anyhow::Result<String> {
    let quoted =
        |path: &Path| text_of(path).map(|text| text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    // systemd expands variables in the arguments, but not in the program's path.
    let (program, home) = (quoted(program)?, quoted(home.dir())?.replace('$', "$$"));
    Ok(format!(
        r#"# Written by `approvald setup`. Put changes in a drop-in: systemctl --user edit
[Unit]
Description=approvald: holds a coding agent's risky calls for approval
StartLimitIntervalSec=0

[Service]
ExecStart="{program}" --home "{home}" serve
Restart=always
RestartSec=2

[Install]
WantedBy=default.target
"#
    ))
}

pub fn plist(label: &str, program: &Path, home: &Home) -> anyhow::Result<String> {
    let quoted =
        |path: &Path| text_of(path).map(|text| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    let (program, log, home) = (quoted(program)?, quoted(&super::log_file(home))?, quoted(home.dir())?);
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  <array>
    <string>{program}</string>
    <string>--home</string>
    <string>{home}</string>
    <string>serve</string>
  </array>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_paths() {
        let (program, home) = (Path::new("/opt/50% off/approvald"), Home::new(r#"/home/a "b"/$x <&>\"#));
        let start = r#"ExecStart="/opt/50%% off/approvald" --home "/home/a \"b\"/$$x <&>\\" serve"#;
        assert!(unit(program, &home).unwrap().lines().any(|line| line == start));
        assert!(
            plist("approvald", program, &home).unwrap().contains(r#"<string>/home/a "b"/$x &lt;&amp;&gt;\</string>"#)
        );
        assert!(unit(program, &Home::new("/home/a\nExecStartPre=/bin/x")).is_err());
    }
}
