<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.acme</groupId>
  <artifactId>squash</artifactId>
  <version>1.0.0</version>

  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <!-- The classes compile without the native jar, which is made from them. Once it exists, they depend on it. -->
  <profiles>
    <profile>
      <id>bundled</id>
      <activation>
        <file>
          <exists>dist/maven</exists>
        </file>
      </activation>
      <repositories>
        <repository>
          <id>dist</id>
          <url>${project.baseUri}dist/maven</url>
        </repository>
      </repositories>
      <dependencies>
        <dependency>
          <groupId>com.acme</groupId>
          <artifactId>squash-native-cpu</artifactId>
          <version>${project.version}</version>
          <scope>runtime</scope>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
