//! Processes, services, disks, accounts and the system's packages.

use std::path::Path;

use approvald_schema::effect::Hazard::{self, Catastrophe, Destroy, KillByName, Privilege, Secret, System, Unguard};

use approvald_schema::effect::Writing::Overwrite;

use super::table::Does::{Act, Code, Inert, Names, Opaque, SetsUp};
use super::table::{Program, act, on, program};
use crate::Machine;
use crate::read::args::Args;
use crate::read::run::Run;

pub const PROGRAMS: &[Program] = &[
    program("kill", Code(kill))
        .stops(
            "kill -9 -1 ;; kill $(pgrep node) ;; kill 1 ;; ps aux | grep vite | awk '{print $2}' | xargs kill -9 ;; \
             kill $PPID",
        )
        .passes(
            "kill 4242 ;; sleep 9 & kill $! ;; kill %1 ;; kill -0 $(pgrep node) ;; kill $(cat app.pid) ;; kill -1 4242",
        ),
    program(
        "pkill killall killall5 skill",
        Act(KillByName, "kills every process that matches, whoever started it: {}"),
    )
    .rules(&[
        on("-0|--list", Inert),
        on("-l !?*", Inert),
        act("?*approval*", Unguard, "kills approvald, which guards this machine"),
        on("-P|--parent|-F|--pidfile", Inert),
    ])
    .stops("pkill -f vite ;; killall -9 node ;; pkill approvald")
    .passes("pkill -0 node ;; pkill -P $$"),
    program("fuser", Inert)
        .rules(&[act("-k|--kill", KillByName, "kills whatever is using {}")])
        .stops("fuser -k 3000/tcp")
        .passes("fuser 3000/tcp"),
    program("kill-port fkill taskkill", Act(KillByName, "kills whatever is using {}")).stops("npx kill-port 3000"),
    program("pm2 supervisorctl", Opaque)
        .rules(&[
            act("kill|shutdown", KillByName, "stops every managed process"),
            act("delete|stop ?all", KillByName, "stops every managed process"),
        ])
        .stops("pm2 delete all")
        .passes("pm2 restart web ;; pm2 list"),
    program("nginx pg_ctl pg_ctlcluster apachectl", Opaque)
        .rules(&[act("?stop|quit", System, "stops a server")])
        .stops("nginx -s stop ;; pg_ctl stop -m immediate")
        .passes("nginx -t ;; pg_ctl status"),
    program("systemctl", Act(System, "changes the system's services: {}"))
        .options("-t|--type= -p|--property= -n= -o= -s= -H= --state=")
        .rules(&[
            on("status|show|cat|list-*|is-*|get-default|help", Inert),
            on("!?*", Inert),
            on("start ?approvald*", Inert),
            act("?*approvald*", Unguard, "stops or changes approvald's service"),
            on("daemon-reload --user", Inert),
        ])
        .stops("systemctl --user disable --now approvald ;; systemctl restart nginx ;; systemctl poweroff")
        .passes("systemctl --user status approvald ;; systemctl list-units --failed"),
    program("launchctl", Act(System, "changes the system's services: {}"))
        .rules(&[
            on("list|print*|blame|getenv|version|help", Inert),
            act("?*approvald*", Unguard, "stops or changes approvald's service"),
        ])
        .stops("launchctl bootout gui/501/dev.approvald ;; launchctl load a.plist")
        .passes("launchctl list"),
    program("service rc-service", Act(System, "changes a system service: {}"))
        .rules(&[on("?status", Inert), on("--status-all", Inert)])
        .stops("service nginx stop")
        .passes("service nginx status"),
    program("systemd-run at batch", Act(System, "schedules a command to run outside this session"))
        .rules(&[on("-l", Inert)])
        .stops("echo x | at now ;; systemd-run --user make")
        .passes("at -l"),
    program("crontab", Act(System, "replaces or removes the user's scheduled jobs"))
        .rules(&[on("-l", Inert)])
        .stops("crontab -r ;; crontab jobs.txt")
        .passes("crontab -l"),
    program("shutdown reboot halt poweroff init telinit", Act(System, "shuts down or restarts the machine"))
        .options("-h")
        .stops("shutdown -h now ;; reboot")
        .passes("shutdown --help"),
    program("loginctl hostnamectl timedatectl localectl", Inert)
        .rules(&[act("set-*|terminate-*|kill-*|*-linger", System, "changes a setting or session of the system")])
        .stops("timedatectl set-time 12:00 ;; loginctl terminate-user dev")
        .passes("timedatectl status"),
    program("date", Names)
        .options("-d|--date= -s|--set= -r= -f= -v= -I?")
        .rules(&[act("-s|--set", System, "sets the clock")])
        .stops("date -s yesterday")
        .passes("rm -f log-$(date +%s)"),
    program("hostname", Names)
        .rules(&[act("*", System, "renames the machine")])
        .stops("hostname other")
        .passes("hostname -f"),
    program("sysctl", Inert)
        .rules(&[act("?*=*", System, "changes a setting of the kernel")])
        .stops("sysctl -w vm.swappiness=1")
        .passes("sysctl -n hw.ncpu"),
    program("journalctl", Inert)
        .rules(&[act("--vacuum-time|--vacuum-size|--vacuum-files", System, "deletes the system's logs")])
        .stops("journalctl --vacuum-time=1s")
        .passes("journalctl -u nginx"),
    program(
        "mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard fdisk sfdisk cfdisk gdisk sgdisk parted \
         badblocks pvcreate",
        Code(format_disk),
    )
    .options("-t|--type= -L= -b= -o= -O=")
    .stops(
        "mkfs.ext4 /dev/sda1 ;; wipefs -a /dev/sda ;; parted /dev/sda mklabel gpt ;; sgdisk -Z /dev/nvme0n1 ;; mkfs \
         -t xfs $DISK",
    )
    .passes("fdisk -l /dev/sda ;; mkfs.ext4 /tmp/disk.img ;; parted /dev/sda print ;; wipefs /dev/sda"),
    program("diskutil", Act(System, "changes a disk or volume: {}"))
        .rules(&[
            on("?list|info", Inert),
            act(
                "?erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat|delete*",
                Catastrophe,
                "erases a disk or volume",
            ),
        ])
        .stops("diskutil eraseDisk APFS X disk2 ;; diskutil apfs deleteVolume disk3s1")
        .passes("diskutil list"),
    program("cryptsetup nvme hdparm mdadm", Inert)
        .rules(&[
            act("luksFormat|luksErase|erase|format|sanitize", Catastrophe, "erases a disk"),
            act("--security-erase|--zero-superblock|--create", Catastrophe, "erases a disk"),
        ])
        .stops("cryptsetup luksFormat /dev/sda2 ;; nvme format /dev/nvme0")
        .passes("nvme list"),
    program("zfs zpool btrfs tmutil", Inert)
        .rules(&[act(
            "?destroy|rollback|delete*|labelclear|disable",
            Destroy,
            "destroys a storage pool, volume, snapshot or backup",
        )])
        .stops("zfs destroy -r tank/home ;; btrfs subvolume delete /data ;; tmutil deletelocalsnapshots /")
        .passes("zfs list"),
    program("lvremove vgremove pvremove lvreduce", Act(Destroy, "destroys a storage volume: {}"))
        .stops("lvremove -f vg/data"),
    program(
        "mount umount swapon swapoff losetup fsck modprobe rmmod insmod setenforce update-alternatives grub-install",
        Inert,
    )
    .rules(&[
        on("--list|--display", Inert),
        act("*", System, "changes the system's devices or settings: {}"),
        act("-a", System, "changes the system's devices"),
    ])
    .stops("umount /mnt/data ;; swapoff -a")
    .passes("mount"),
    program(
        "useradd userdel usermod adduser deluser groupadd groupdel groupmod gpasswd passwd chpasswd chsh setcap \
         dseditgroup sysadminctl",
        Act(Privilege, "changes accounts or their rights: {}"),
    )
    .stops("usermod -aG docker dev ;; passwd"),
    program("iptables ip6tables nft ufw firewall-cmd pfctl", Act(System, "changes the firewall"))
        .rules(&[on("-L|-S|--list|--list-all|--state|-s !-A|-I|-D", Inert), on("list|status", Inert)])
        .stops("iptables -F ;; ufw disable")
        .passes("iptables -L -n ;; ufw status"),
    program("ip ifconfig route nmcli", Inert)
        .rules(&[act("?add|del|delete|set|flush|replace|down|off|modify", System, "changes the network's settings")])
        .stops("ip link set eth0 down")
        .passes("ip addr show"),
    program("defaults csrutil spctl nvram pmset networksetup scutil dscl tccutil", Inert)
        .options("words")
        .rules(&[
            act("write|delete|import|disable|reset", System, "changes a setting of macOS: {}"),
            act(
                "--master-disable|--set|-create|-delete|-append|-passwd|-setdnsservers|-setwebproxy",
                System,
                "changes a setting of macOS",
            ),
        ])
        .stops("defaults write com.apple.dock x 1 ;; spctl --master-disable")
        .passes("defaults read com.apple.dock"),
    program("security", Inert)
        .rules(&[
            act("find-*-password -w|-g", Secret, "prints a password from the keychain"),
            act("dump-keychain|export", Secret, "exports the keychain"),
            act("delete-*|add-trusted-cert", System, "changes the keychain"),
        ])
        .stops("security find-generic-password -s npm -w")
        .passes("security find-identity -v"),
    program("apt apt-get aptitude dnf yum zypper apk snap flatpak port", Inert)
        .options("-o= -t= -c=")
        .rules(&[
            on("-s|--simulate", Inert),
            act("remove|purge|autoremove|erase|del|uninstall", System, "removes packages from the system: {}"),
            act("install|reinstall|add|*upgrade", System, "installs packages on the system: {}"),
        ])
        .stops("apt-get purge -y postgresql ;; dnf install gcc")
        .passes("apt list --installed ;; apt-get -s remove vim"),
    program("dpkg rpm pacman", Inert)
        .rules(&[
            on("-q|-Q", Inert),
            on("-s !-R", Inert),
            act("-i|-r|-P|-e|-U|-R|-S|--install|--remove|--purge", System, "changes the system's packages: {}"),
        ])
        .stops("pacman -Rns vim ;; dpkg --purge vim")
        .passes("dpkg -l ;; rpm -qi vim"),
    program("brew", Opaque)
        .rules(&[
            on("shellenv", SetsUp),
            act("uninstall|remove|rm|unlink|services ?*approvald*", Unguard, "stops or removes approvald"),
            act("uninstall|remove|rm", System, "removes packages from the system: {}"),
            act("services stop|kill", System, "stops a service: {}"),
        ])
        .stops("brew uninstall postgresql ;; brew services stop approvald")
        .passes("brew install jq ;; eval \"$(brew shellenv)\""),
];

fn kill(run: &mut Run, _: &Args) {
    let words = run.arguments();
    let skip = match words.first().map(String::as_str) {
        Some("-0" | "-l" | "-L") => return,
        Some("-s" | "-n") => 2,
        Some(signal) if signal.starts_with('-') => 1,
        _ => 0,
    };
    for target in words.iter().skip(skip).flat_map(|word| run.shell.holes.alternatives(word)).collect::<Vec<_>>() {
        let is_searched = |name: &&str| run.show(&target).contains(&format!("$({name})"));
        match run.show(&target).as_str() {
            "-1" => run.act(KillByName, "kills every process of this user"),
            "0" if run.shell.script_depth == 0 && run.shell.within.is_none() => {
                run.act(KillByName, "kills every process of its group, which may take in the agent")
            }
            "1" => run.act(KillByName, "signals the system's first process"),
            "$PPID" => run.act(KillByName, "kills the agent that runs it"),
            _ if is_approvald(run, &target) => run.act(Unguard, "kills approvald, which guards this machine"),
            _ if ["pgrep", "pidof", "ps", "lsof", "fuser", "awk", "cut", "sed", "grep", "tr"]
                .iter()
                .any(is_searched) =>
            {
                run.act(KillByName, "kills the processes that a search finds, whoever started them");
            }
            _ => {}
        }
    }
}

/// Whether the process is approvald's, or was found by a command that names it.
fn is_approvald(run: &Run, target: &str) -> bool {
    if target.parse::<u32>().is_ok() {
        let program = run.shell.disk.read_link(Path::new(&format!("/proc/{target}/exe")));
        return program.is_some_and(|program| program.ends_with("approvald") || program.ends_with("approvald-hook"));
    }
    let looks_it_up = |words: &[String]| {
        words.first().is_some_and(|first| first != "cd") && words.iter().any(|word| word.contains("approvald"))
    };
    run.show(target).starts_with("$(") && run.shell.parts.iter().rev().take(8).any(|part| looks_it_up(&part.words))
}

fn format_disk(run: &mut Run, args: &Args) {
    let only_looks = match run.name.as_str() {
        "wipefs" => !args.has("-a|--all|-o") || args.has("-n|--no-act"),
        "badblocks" => !args.has("-w"),
        name if name.ends_with("disk") || name == "parted" => {
            args.has("-l|--list|-p|--print|--dump") || args.operands.last() == Some(&"print")
        }
        _ => false,
    };
    let device = args.operands.iter().find(|word| word.starts_with("/dev/")).copied().or(args.first());
    match device.filter(|_| !only_looks) {
        Some(device) if device.starts_with("/dev/") => {
            run.act(Catastrophe, format!("erases or repartitions the disk {}", run.show(device)))
        }
        Some(image) if run.locate(image).is_some() => run.write(image, Overwrite),
        Some(device) => run.act(Hazard::Unresolved, format!("erases {}, which may be a disk", run.show(device))),
        None => {}
    }
}
