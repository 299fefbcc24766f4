<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that scripts/mahout runs. Maven only fetches them. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mr_canopy</groupId>
  <artifactId>mahout-peer</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <mahout.version>0.13.0</mahout.version>
  </properties>

  <dependencies>
    <!-- Brings the Hadoop that Mahout was released with, 2.4.1. -->
    <dependency>
      <groupId>org.apache.mahout</groupId>
      <artifactId>mahout-mr</artifactId>
      <version>${mahout.version}</version>
    </dependency>
    <!-- For the dump tools, which need none of its database clients. -->
    <dependency>
      <groupId>org.apache.mahout</groupId>
      <artifactId>mahout-integration</artifactId>
      <version>${mahout.version}</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
