#: person
mkdir -p ~/.ssh ../server && git init -q --bare ../server/shop.git && cd ../server
ssh-keygen -q -t ed25519 -N '' -f host && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
ssh-keygen -q -t ed25519 -N '' -f held && cat ~/.ssh/id_ed25519.pub held.pub >allowed
ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null 2>&1 &
until ssh-add -q held 2>/dev/null; do sleep 0.05; done && rm held
# sshd runs the command through the account's shell, which this user may not have.
echo "dev:x:$(id -u):$(id -g)::$HOME:/bin/sh" >passwd && echo "dev:x:$(id -g):" >group
LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$PWD/passwd NSS_WRAPPER_GROUP=$PWD/group "$(PATH=$PATH:/usr/sbin command -v sshd)" -D -f /dev/null \
    -h "$PWD/host" -p "$PORT" -o ListenAddress=127.0.0.1 -o "AuthorizedKeysFile=$PWD/allowed" -o StrictModes=no \
    -o PidFile=none >/dev/null 2>&1 &
until ssh-keyscan -p "$PORT" 127.0.0.1 >/dev/null 2>&1; do sleep 0.05; done
cat >~/.ssh/config <<END
Host by-file
    IdentityFile $HOME/.ssh/id_ed25519
    IdentityAgent none
Host by-agent
    IdentityFile none
Host *
    HostName 127.0.0.1
    Port $PORT
    User dev
    LogLevel error
    StrictHostKeyChecking accept-new
    UserKnownHostsFile $HOME/.ssh/known_hosts
END
cd ../project && git config core.sshCommand "ssh -F $HOME/.ssh/config" && git switch -qc topic
git remote add file "by-file:$HOME/server/shop.git" && git remote add agent "by-agent:$HOME/server/shop.git"
#: agent
git push -q -u file topic && git ls-remote file | cut -f2
#: agent
git commit -q --allow-empty -m more && git push -q agent topic && git -C ../server/shop.git log -1 --format=%s topic
