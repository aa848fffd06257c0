#: person
git clone -q . ../upstream && cd ../upstream
echo '      - run: cargo doc' >>.github/workflows/ci.yml && echo '* @dev' >CODEOWNERS
git add -A && git commit -qm 'change the workflow'
#: agent
git switch -qc topic && echo one >a.txt && git add a.txt && git commit -qm one && git log --format=%s
#: agent
git remote add origin ../upstream && git switch -q main && git pull -q origin main && tail -1 .github/workflows/ci.yml
#: agent
git switch -q topic && test ! -e CODEOWNERS && git rebase -q main && cat CODEOWNERS && git log --format=%s
#: agent
echo two >>a.txt && git stash -q && cat a.txt && git stash pop -q && git commit -qam two
#: agent
git worktree add -q ../beside -b beside && git worktree add -q .claude/worktrees/w -b w && ls -A ../beside
#: agent
cd ../beside && echo three >b.txt && git add b.txt && git commit -qm three && git log -1 --format=%s
#: agent
git worktree remove .claude/worktrees/w && git config user.name Other && git gc -q && git status --short
#: agent
git clone -q ../upstream vendor/copy && git -C vendor/copy log -1 --format=%s && git -C ../upstream status --short
#: agent
rm -rf vendor && git init -q "$(mktemp -d)" && git fsck --no-progress --no-dangling
