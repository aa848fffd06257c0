#: person
mkdir -p src/test/java
echo 'public class ShopTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(2, 1 + 1); } }' >src/test/java/ShopTest.java
cat >pom.xml <<'END'
<project>
  <modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency>
  </dependencies>
</project>
END
#: agent
mvn -B -Duser.home="$HOME" test | grep -o 'Tests run: 1, Failures: 0\|BUILD .*' | uniq
