//! Services, disks, accounts and the system's packages.

use approvald_schema::effect::Hazard::{self, Catastrophe, Destroy, Privilege, Secret, System, Unguard};

use approvald_schema::effect::Writing::Overwrite;

use super::table::Does::{Act, Code, Inert, Names, Opaque, SetsUp, Wraps};
use super::table::{Program, act, on, program};
use crate::read::args::Args;
use crate::read::run::Run;

pub const PROGRAMS: &[Program] = &[
    program("nginx pg_ctl pg_ctlcluster apachectl", Opaque)
        .rules(&[act("?stop|quit", System, "stops a server")])
        .stops("nginx -s stop ;; pg_ctl stop -m immediate")
        .passes("nginx -t ;; pg_ctl status"),
    program("systemctl", Act(System, "changes the system's services: {}"))
        .options("-t|--type= -p|--property= -n= -o= -s= -H= --state=")
        .rules(&[
            on("show-environment", Code(|run, _| run.print_environment())),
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
            on("list|print*|blame|getenv|version|help|dump*|procinfo|hostinfo|resolveport|manager*|error|plist", Inert),
            on("limit !?*[0-9]*|unlimited", Inert),
            on("!?*", Inert),
            act("?*approvald*", Unguard, "stops or changes approvald's service"),
        ])
        .stops("launchctl bootout gui/501/dev.approvald ;; launchctl load a.plist ;; launchctl limit maxfiles 9 9")
        .passes("launchctl list ;; launchctl dumpstate ;; launchctl limit maxfiles ;; launchctl managername"),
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
        .rules(&[on("--show", Inert)])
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
            on("list*|info*|activity|verify*", Inert),
            on("apfs|ap|cs|coreStorage|appleRAID|ar list*|info*", Inert),
            on("?resize* ?limits", Inert),
            on("!?*", Inert),
            act(
                "?erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat|delete*",
                Catastrophe,
                "erases a disk or volume",
            ),
        ])
        .stops("diskutil eraseDisk APFS X disk2 ;; diskutil apfs deleteVolume disk3s1 ;; diskutil eraseVolume APFS list disk2s1")
        .passes("diskutil list ;; diskutil apfs listSnapshots / ;; diskutil verifyVolume / ;; diskutil activity"),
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
    program("lvremove vgremove pvremove lvreduce vgreduce", Act(Destroy, "destroys a storage volume: {}"))
        .rules(&[on("-t|--test", Inert)])
        .stops("lvremove -f vg/data")
        .passes("lvremove --test vg/data"),
    program("lvcreate lvextend lvresize lvconvert lvchange vgcreate vgchange", Act(System, "changes a storage volume: {}"))
        .rules(&[on("-t|--test", Inert)])
        .stops("lvresize -L -10G vg/data"),
    program("lvm", Wraps(0)).stops("lvm lvremove -f vg/data ;; lvm pvcreate /dev/sda").passes("lvm lvs ;; lvm version"),
    program(
        "mount umount swapon swapoff losetup fsck modprobe rmmod insmod setenforce update-alternatives grub-install",
        Inert,
    )
    .rules(&[
        on("--list|--display|--show|--query", Inert),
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
            on("-s|--simulate|--just-print|--print-uris|--assumeno", Inert),
            act("remove|purge|autoremove|erase|del|uninstall", System, "removes packages from the system: {}"),
            act("install|reinstall|add|*upgrade", System, "installs packages on the system: {}"),
        ])
        .stops("apt-get purge -y postgresql ;; dnf install gcc")
        .passes("apt list --installed ;; apt-get -s remove vim"),
    program("dpkg rpm pacman", Inert)
        .rules(&[
            on("-q|-Q", Inert),
            on("-s !-R", Inert),
            on("-S -i|-p|-l|--print !-u", Inert),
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
