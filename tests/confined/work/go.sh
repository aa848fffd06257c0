#: person
# A module proxy in a folder, so that no network is needed.
versions=$HOME/proxy/example.com/sums/@v && mkdir -p "$versions" ../module/example.com/sums@v1.0.0
(cd ../module/example.com/sums@v1.0.0 && echo 'module example.com/sums' | tee go.mod >"$versions/v1.0.0.mod" &&
    printf 'package sums\nfunc Add(a, b int) int { return a + b }\n' >sums.go)
(cd ../module && python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]; z.close()' \
    "$versions/v1.0.0.zip" example.com/*/*)
echo '{"Version": "v1.0.0"}' >"$versions/v1.0.0.info" && echo v1.0.0 >"$versions/list"
go env -w "GOPROXY=file://$HOME/proxy" GOSUMDB=off
printf 'package main\nimport "example.com/sums"\nfunc main() { println(sums.Add(1, 2)) }\n' >main.go
printf 'package main\nimport "testing"\nfunc TestMain2(t *testing.T) { main() }\n' >main_test.go
#: agent
go mod init shop 2>/dev/null && go get example.com/sums@v1.0.0 && go build -o shop . && ./shop 2>&1 && go test . | cut -f1
