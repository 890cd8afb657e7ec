//! The manual's clients, against real servers.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    path::Path,
    process::{Command, Stdio},
};

use super::server::{Server, command, wait_until};
use crate::support::{Ran, Sandbox};
use testkit::redis::RedisServer;

const CLIENTS: [&str; 3] = ["ids.py", "ids.mjs", "Decode.java"];

/// 400 IDs a second on a node, so every tick is full and two holders of a node would collide.
const CROWDED: &str = "--layout=time:41,node:10,sequence:2,epoch=1288834974657,tick=10ms";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn with_clients() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in CLIENTS {
        fs::write(sandbox.path().join(name), read(&format!("clients/{name}"))).unwrap();
    }
    sandbox
}

fn python(sandbox: &Sandbox, code: &str) -> Command {
    let mut command = sandbox.program("python3", &["-uc", &format!("from ids import *\n{code}")]);
    // A version manager keeps Python under the real home.
    command.envs(std::env::var_os("HOME").map(|home| ("HOME", home))).env("no_proxy", "127.0.0.1");
    command
}

fn node(sandbox: &Sandbox, code: &str) -> Command {
    let code = format!("import {{ newIds, decode }} from './ids.mjs';\n{code}");
    sandbox.program("node", &["--input-type=module", "-e", &code])
}

#[test]
#[ignore = "needs python3, nodejs and default-jdk-headless"]
fn each_language_decodes_as_the_command_line_does() {
    let (sandbox, id) = (with_clients(), "1593572310593806338");
    let parts: serde_json::Value =
        serde_json::from_str(&sandbox.run(&["decode", "--json", id]).ok()).unwrap();
    let expected = format!("{} {} {}\n", parts["unix_ms"], parts["node"], parts["sequence"]);
    for mut command in [
        python(&sandbox, &format!("print(*decode({id}))")),
        node(&sandbox, &format!("console.log(decode({id}n).join(' '))")),
        sandbox.program("java", &["Decode.java", id]),
    ] {
        assert_eq!(Ran::from(command.output().unwrap()).ok(), expected);
    }
}

#[test]
#[ignore = "needs redis-server, python3 and nodejs"]
fn two_replicas_give_no_duplicate_when_one_is_killed_under_load() {
    let (sandbox, redis) = (with_clients(), RedisServer::start());
    let store = [CROWDED, "--store", &redis.url(), "--ttl=3s"];
    sandbox.run(&[&["pool", "create", "--assume-unused"], &store[..]].concat()).ok();
    // With two nodes in all, the replacement has to take the one that the victim held.
    let flags = [&store[..], &["--nodes=0-1", "--claim-timeout=60s"]].concat();
    let (mut victim, survivor) = (Server::start(&sandbox, &flags), Server::start(&sandbox, &flags));

    let outputs = [0, 1, 2, 3].map(|index| sandbox.path().join(format!("ids-{index}")));
    let clients = outputs.iter().enumerate().map(|(index, output)| {
        let mut urls = [victim.url(), survivor.url()];
        urls.rotate_left(index % 2);
        // They end when told to, or when a failed test takes the sandbox away.
        let mut command = match index / 2 {
            0 => python(&sandbox, &format!(
                "while os.path.exists('ids.py') and not os.path.exists('stop'): print(*new_ids({urls:?}, 20), sep='\\n')"
            )),
            _ => node(&sandbox, &format!(
                "import {{ existsSync as has }} from 'fs';\n\
                 while (has('ids.mjs') && !has('stop')) console.log((await newIds({urls:?}, 20)).join('\\n'));"
            )),
        };
        command.stdout(File::create(output).unwrap()).stderr(Stdio::inherit()).spawn().unwrap()
    });
    let clients: Vec<_> = clients.collect();
    let sizes = || outputs.each_ref().map(|path| fs::metadata(path).unwrap().len());
    let wait_for_all_clients = || {
        let before = sizes();
        wait_until(|| sizes().iter().zip(before).all(|(now, before)| *now > before + 1000));
    };

    wait_for_all_clients();
    assert!(victim.metric("ids_issued_total") > 0.0);
    victim.child.kill().unwrap();
    victim.child.wait().unwrap();
    wait_for_all_clients();
    let mut again = sandbox.command(&["serve", "--listen", &victim.address]);
    let replacement = Server::spawn(again.args(&flags));
    wait_until(|| replacement.metric("ids_issued_total") >= 200.0);

    File::create(sandbox.path().join("stop")).unwrap();
    for mut client in clients {
        assert!(client.wait().unwrap().success());
    }
    let mut text = String::new();
    for path in outputs {
        File::open(path).unwrap().read_to_string(&mut text).unwrap();
    }
    let ids: Vec<u64> = text.lines().map(|id| id.parse().unwrap()).collect();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    assert_eq!(ids.iter().map(|id| (id >> 2) & 1023).collect::<HashSet<_>>(), [0, 1].into());
}

#[test]
#[ignore = "needs python3 and nodejs"]
fn the_clients_send_the_token_and_do_not_retry_a_refusal() {
    let sandbox = with_clients();
    let server = Server::spawn(command(&sandbox, &[]).env("TICKFLAKE_TOKEN", "s3cret"));
    let urls = [server.url()];
    for (mut client, refusal) in [
        (python(&sandbox, &format!("print(len(new_ids({urls:?}, 3)))")), "401"),
        (
            node(&sandbox, &format!("console.log(`${{(await newIds({urls:?}, 3)).length}}`)")),
            "unauthorized",
        ),
    ] {
        Ran::from(client.output().unwrap()).fails(1, refusal);
        // A secret that was read from a file often ends in a line break.
        assert_eq!(
            Ran::from(client.env("TICKFLAKE_TOKEN", "s3cret\n").output().unwrap()).ok(),
            "3\n"
        );
    }
}

#[test]
#[ignore = "needs python3 and nodejs"]
fn the_clients_send_a_key_exactly() {
    let sandbox = with_clients();
    let server = Server::start(&sandbox, &["--layout=gene"]);
    let urls = [server.url()];
    for key in [0, u64::MAX - 2] {
        for mut client in [
            python(&sandbox, &format!("print(new_ids({urls:?}, key={key})[0])")),
            node(&sandbox, &format!("console.log(`${{await newIds({urls:?}, 1, {key}n)}}`)")),
        ] {
            let id: u64 = Ran::from(client.output().unwrap()).ok().trim().parse().unwrap();
            assert_eq!(id % 128, key % 128);
        }
    }
}
