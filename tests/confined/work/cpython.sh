#: agent
python3 -m test -v test_os test_shutil test_tempfile test_pathlib test_posix >results.txt 2>&1
grep -E ' \.\.\. |^(Ran [0-9]+|OK|FAILED)' results.txt | sed 's/ in [0-9.]*s$//; s/skipped .*/skipped/' | sed 's/@test_[0-9]*/@test/g'
grep -q '^Ran [0-9][0-9][0-9]' results.txt
