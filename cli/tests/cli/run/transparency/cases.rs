//! What a command and its caller must observe, with or without a wrapper.

use super::{
    Case, Exit,
    Step::{Expect, Signal, Type},
    Wrapper::{Bare, Run, Tini},
};

const DEFAULT: Case = Case {
    name: "",
    caller: r#"exec "$@" bash -c "$COMMAND""#,
    command: "",
    has_terminal: false,
    steps: &[],
    expected_exit: Exit::Code(0),
    excluded: &[],
};

const ON_TERMINAL: Case = Case { has_terminal: true, ..DEFAULT };

/// The wrapper leads a process group, as under an interactive shell.
const JOB_CALLER: &str = r#"set -m; "$@" bash -c "$COMMAND"; echo "status $?""#;

/// The wrapper is a member of the caller's process group.
const SCRIPT_CALLER: &str = r#"set -m; (set +m; "$@" bash -c "$COMMAND"; echo "status $?"); exit"#;

/// Fields 5 and 8 are the process group and the terminal's foreground group.
const PRINT_FOREGROUND: &str =
    "read -ra stat < /proc/$$/stat; ((stat[4] == stat[7])) && echo foreground";

const ECHO_ONE_LINE: &str = r#"echo ready; read -r line; echo "$line""#;

/// A parent and a child that each report SIGINT, and count to see whether it comes twice.
const COUNT_INTERRUPTS: &str = r#"
    count() {
        trap '((count += 1))' INT
        : > "$1"
        wait_until let count
        sleep 0.3
        echo "interrupted $count"
    }
    export -f count
    env --default-signal bash -c 'count child' &
    (wait_until test -e child -a -e parent; echo ready) &
    count parent
    wait"#;

pub(super) const CASES: &[Case] = &[
    Case { name: "exit code", command: "exit 7", expected_exit: Exit::Code(7), ..DEFAULT },
    Case {
        name: "death by SIGKILL",
        command: "kill -KILL $$",
        expected_exit: Exit::Signal(9),
        ..DEFAULT
    },
    Case {
        name: "death by a real-time signal",
        command: "kill -40 $$",
        expected_exit: Exit::Signal(40),
        ..DEFAULT
    },
    Case {
        name: "death by a forwarded signal",
        command: "echo ready; exec sleep 60",
        steps: &[Expect("ready"), Signal("TERM")],
        expected_exit: Exit::Signal(15),
        ..DEFAULT
    },
    Case {
        name: "missing command",
        caller: r#"exec "$@" ./missing 2> /dev/null"#,
        expected_exit: Exit::Code(127),
        ..DEFAULT
    },
    Case {
        name: "non-executable command",
        caller: r#": > data; exec "$@" ./data 2> /dev/null"#,
        expected_exit: Exit::Code(126),
        ..DEFAULT
    },
    Case {
        name: "empty, non-UTF-8 and long arguments",
        caller: r#"printf -v long %100000s; export LC_ALL=C
            exec "$@" bash -c "$COMMAND" - '' $'\xff' "$long" "$long" "$long" ''"#,
        command: r#"[[ $2 == $'\xff' ]] && echo $# ${#1} ${#5}"#,
        steps: &[Expect("6 0 100000")],
        ..DEFAULT
    },
    Case {
        name: "signals reach the command and not its child",
        command: r#"
            env --default-signal sleep 60 &
            for name in HUP INT QUIT USR1 USR2 ALRM PIPE WINCH PWR RTMIN+3; do
                trap "echo $name" $name
            done
            trap 'is_done=1' TERM
            echo ready
            wait_until let is_done
            { kill -KILL $!; wait $!; } 2> /dev/null
            echo "child $?""#,
        steps: &[
            Expect("ready"),
            Signal("HUP"),
            Expect("HUP"),
            Signal("INT"),
            Expect("INT"),
            Signal("QUIT"),
            Expect("QUIT"),
            Signal("USR1"),
            Expect("USR1"),
            Signal("USR2"),
            Expect("USR2"),
            Signal("ALRM"),
            Expect("ALRM"),
            Signal("PIPE"),
            Expect("PIPE"),
            Signal("WINCH"),
            Expect("WINCH"),
            Signal("PWR"),
            Expect("PWR"),
            Signal("RTMIN+3"),
            Expect("RTMIN+3"),
            Signal("TERM"),
            Expect("child 137"),
        ],
        ..DEFAULT
    },
    Case {
        name: "SIGABRT, which systemd's watchdog sends",
        command: "trap 'exit 5' ABRT; echo ready; wait_until false",
        steps: &[Expect("ready"), Signal("ABRT")],
        expected_exit: Exit::Code(5),
        // tini does not forward it.
        excluded: &[Tini],
        ..DEFAULT
    },
    Case {
        name: "no signal is ignored or blocked",
        caller: r#"exec "$@" env --list-signal-handling true 2>&1"#,
        ..DEFAULT
    },
    Case {
        name: "ignored and blocked signals stay so",
        caller: r#"exec env --ignore-signal=HUP,PIPE --block-signal=USR1 \
            "$@" env --list-signal-handling true 2>&1"#,
        steps: &[
            Expect("HUP ( 1): IGNORE"),
            Expect("USR1 (10): BLOCK"),
            Expect("PIPE (13): IGNORE"),
        ],
        ..DEFAULT
    },
    Case {
        name: "an ignored SIGCHLD stays so, and the status is not lost",
        caller: r#"exec env --ignore-signal=CHLD "$@" env --list-signal-handling false 2>&1"#,
        steps: &[Expect("CHLD (17): IGNORE")],
        expected_exit: Exit::Code(1),
        // tini never sees the exit.
        excluded: &[Tini],
        ..DEFAULT
    },
    Case {
        name: "the same descriptors are open and closed",
        caller: r#"for fd in {3..30}; do eval "exec $fd>&-"; done
            exec "$@" bash -c "$COMMAND" 3< /dev/null 7< /dev/null 2>&-"#,
        command: "for fd in {0..30}; do [[ -e /proc/$$/fd/$fd ]] && open+=($fd); done
            echo ${open[*]}",
        steps: &[Expect("0 1 3 7")],
        ..DEFAULT
    },
    Case {
        name: "a reader sees the command close its pipes",
        caller: r#"for fd in 1 5; do mkfifo pipe$fd; (cat pipe$fd; : > eof$fd) & done
            exec "$@" bash -c "$COMMAND" > pipe1 5> pipe5"#,
        command: "exec >&- 5>&-
            wait_until test -e eof1 -a -e eof5",
        // tini keeps its own copies open.
        excluded: &[Tini],
        ..DEFAULT
    },
    Case {
        name: "systemd's variables name the command",
        caller: r#"LISTEN_PID=$$ WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=$$ exec "$@" bash -c "$COMMAND""#,
        command: "echo $((LISTEN_PID - $$)) $((WATCHDOG_PID - $$)) $((SYSTEMD_EXEC_PID - $$))",
        steps: &[Expect("0 0 0")],
        // tini leaves them naming itself.
        excluded: &[Tini],
        ..DEFAULT
    },
    Case {
        name: "systemd's variables for another process are unchanged",
        caller: r#"LISTEN_PID=99999999 exec "$@" bash -c "$COMMAND""#,
        command: r#"echo "$LISTEN_PID ${WATCHDOG_PID-unset}""#,
        steps: &[Expect("99999999 unset")],
        ..DEFAULT
    },
    Case {
        name: "orphans are reaped",
        command: "pid=$(sleep 0.1 > /dev/null & echo $!)
            wait_until test ! -e /proc/$pid",
        // That would test the host's init.
        excluded: &[Bare],
        ..DEFAULT
    },
    Case {
        name: "an orphan gets one SIGTERM, its child none, and time to drain",
        caller: r#"exec "$@" sh -c 'bash -c "$COMMAND"; true'"#,
        command: r#"
            trap '((count += 1))' TERM
            sleep 60 &
            echo ready
            wait_until let count
            sleep 0.5
            { kill -KILL $!; wait $!; } 2> /dev/null
            echo "child $?, signals $count""#,
        steps: &[Expect("ready"), Signal("TERM"), Expect("child 137, signals 1")],
        expected_exit: Exit::Signal(15),
        // They have no lease that an orphan could outlive.
        excluded: &[Bare, Tini],
        ..DEFAULT
    },
    Case {
        name: "a daemon outlives a command that exits by itself",
        caller: r#""$@" bash -c "$COMMAND"; : > exited; wait_until test -e done"#,
        command: "(wait_until test -e exited; echo alive; : > done) &",
        steps: &[Expect("alive")],
        // The daemon would use the released node.
        excluded: &[Run],
        ..DEFAULT
    },
    Case {
        name: "a child from before the exec is not waited for or killed",
        caller: r#"(sleep 60 > /dev/null & echo $! > pid; exec "$@" true)
            kill -KILL "$(< pid)" && echo alive"#,
        steps: &[Expect("alive")],
        ..DEFAULT
    },
    Case {
        name: "foreground as the session leader",
        command: PRINT_FOREGROUND,
        steps: &[Expect("foreground")],
        ..ON_TERMINAL
    },
    Case {
        name: "foreground as a job",
        caller: JOB_CALLER,
        command: PRINT_FOREGROUND,
        steps: &[Expect("foreground"), Expect("status 0")],
        ..ON_TERMINAL
    },
    Case {
        name: "foreground in a script",
        caller: SCRIPT_CALLER,
        command: PRINT_FOREGROUND,
        steps: &[Expect("foreground"), Expect("status 0")],
        ..ON_TERMINAL
    },
    Case {
        name: "a background job does not take the terminal until fg",
        caller: r#"set -m; "$@" bash -c "$COMMAND" &
            wait_until test -e started; sleep 0.3; fg > /dev/null"#,
        command: r#"read -ra stat < /proc/$$/stat; ((stat[4] != stat[7])) && echo background
            : > started; read -r line; echo "$line""#,
        steps: &[Expect("background"), Type("typed\n"), Expect("typed")],
        // tini takes the terminal even from the background.
        excluded: &[Tini],
        ..ON_TERMINAL
    },
    Case {
        name: "timeout, which calls setpgid, can read the terminal",
        caller: r#"set -m; "$@" timeout 60 tr a-z A-Z; echo "status $?""#,
        steps: &[Type("typed\n\x04"), Expect("TYPED"), Expect("status 0")],
        ..ON_TERMINAL
    },
    Case {
        name: "timeout can read the terminal in a pipeline",
        caller: r#"set -m; "$@" timeout 60 tr a-z A-Z | cat; echo "status $?""#,
        steps: &[Type("typed\n\x04"), Expect("TYPED"), Expect("status 0")],
        ..ON_TERMINAL
    },
    Case {
        name: "Ctrl-C reaches each process of a pipeline once",
        caller: r#"set -m; "$@" bash -c "$COMMAND" | env --ignore-signal=INT cat; true"#,
        command: COUNT_INTERRUPTS,
        steps: &[Expect("ready"), Type("\x03"), Expect("interrupted 1"), Expect("interrupted 1")],
        ..ON_TERMINAL
    },
    Case {
        name: "a script can read the terminal during and after the command",
        caller: r#""$@" bash -c "$COMMAND" <&0 & wait_until test -e started
            read -r line; echo "$line"; : > done; wait; read -r line; echo "$line""#,
        command: ": > started; wait_until test -e done",
        steps: &[Type("during\nafter\n"), Expect("during"), Expect("after")],
        // tini takes the terminal, and does not return it.
        excluded: &[Tini],
        ..ON_TERMINAL
    },
    Case {
        name: "the command and a pager take turns to read the terminal",
        caller: r#"set -m; "$@" bash -c "$COMMAND" |
            { head -n 1; read -r line < /dev/tty; echo "pager $line"; : > done; cat; }; true"#,
        command: r#"read -r line; echo "$line"; wait_until test -e done; read -r line; echo "$line""#,
        steps: &[Type("one\ntwo\nthree\n"), Expect("one"), Expect("pager two"), Expect("three")],
        // tini leaves the pager stopped.
        excluded: &[Tini],
        ..ON_TERMINAL
    },
    Case {
        name: "a pager can read the terminal as the command exits",
        caller: r#"set -m; "$@" echo | { read -r; read -r line < /dev/tty; echo "pager $line"; }; true"#,
        steps: &[Type("one\n"), Expect("pager one")],
        // tini leaves the pager stopped.
        excluded: &[Tini],
        ..ON_TERMINAL
    },
    Case {
        name: "Ctrl-C reaches each process of a job once",
        caller: JOB_CALLER,
        command: COUNT_INTERRUPTS,
        steps: &[
            Expect("ready"),
            Type("\x03"),
            Expect("interrupted 1"),
            Expect("interrupted 1"),
            Expect("status 0"),
        ],
        ..ON_TERMINAL
    },
    Case {
        name: "Ctrl-C reaches each process in a script once",
        caller: r#"trap : INT; "$@" bash -c "$COMMAND"; echo "status $?""#,
        command: COUNT_INTERRUPTS,
        steps: &[
            Expect("ready"),
            Type("\x03"),
            Expect("interrupted 1"),
            Expect("interrupted 1"),
            Expect("status 0"),
        ],
        ..ON_TERMINAL
    },
    Case {
        name: "Ctrl-C ends a script",
        caller: r#"trap : INT; bash -c '"$@" bash -c "$COMMAND"; echo next' - "$@"; echo "status $?""#,
        command: "echo ready; exec sleep 60",
        steps: &[Expect("ready"), Type("\x03"), Expect("status 130")],
        // Under tini the script gets no SIGINT.
        excluded: &[Tini],
        ..ON_TERMINAL
    },
    Case {
        name: "Ctrl-Z is refused",
        caller: JOB_CALLER,
        command: ECHO_ONE_LINE,
        steps: &[Expect("ready"), Type("\x1atyped\n"), Expect("typed"), Expect("status 0")],
        // They have no lease to renew.
        excluded: &[Bare, Tini],
        ..ON_TERMINAL
    },
    Case {
        name: "Ctrl-Z is refused in a script",
        caller: r#"trap : TSTP; "$@" bash -c "$COMMAND"; echo "status $?""#,
        command: ECHO_ONE_LINE,
        steps: &[Expect("ready"), Type("\x1atyped\n"), Expect("typed"), Expect("status 0")],
        excluded: &[Bare, Tini],
        ..ON_TERMINAL
    },
];
