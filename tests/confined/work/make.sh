#: person
mkdir -p ../lib && echo 'int add(int a, int b) { return a + b; }' >../lib/add.c && tar czf ../add.tgz -C ../lib add.c
echo 'int add(int, int); int main(void) { return add(1, 2) != 3; }' >main.c
printf 'test: app\n\t./app && echo passed\napp: main.o deps/add.o\ndeps/add.c:\n\tmkdir -p deps && tar xzf ../add.tgz -C deps\n' >Makefile
printf 'app:\n\t$(CC) -o $@ main.o deps/add.o\n' >>Makefile
#: agent
make -s -j2 test
