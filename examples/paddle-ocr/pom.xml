<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.acme</groupId>
  <artifactId>paddle-ocr</artifactId>
  <version>1.0.0</version>

  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- For another machine, pass -Dnatives=win-x86_64, linux-aarch64 or osx-aarch64. -->
    <natives>linux-x86_64</natives>
  </properties>

  <!-- `packager bundle` writes this repository. -->
  <repositories>
    <repository>
      <id>dist</id>
      <url>${project.baseUri}dist/maven</url>
    </repository>
  </repositories>

  <dependencies>
    <dependency>
      <groupId>dev.packager</groupId>
      <artifactId>paddle-engine</artifactId>
      <version>3.3.1</version>
    </dependency>
    <dependency>
      <groupId>ai.djl.paddlepaddle</groupId>
      <artifactId>paddlepaddle-native-cpu</artifactId>
      <version>3.3.1</version>
      <classifier>${natives}</classifier>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- The dependencies go to target/dependency, to be put on the class path. -->
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
