<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Local mode runs one mapper at a time unless told otherwise. -->
  <property>
    <name>mapreduce.local.map.tasks.maximum</name>
    <value>${peer.mappers}</value>
  </property>
  <!-- The default of 5 s would count against Mahout in timings. -->
  <property>
    <name>mapreduce.client.completion.pollinterval</name>
    <value>50</value>
  </property>
  <property>
    <name>mapreduce.client.progressmonitor.pollinterval</name>
    <value>50</value>
  </property>
  <property>
    <name>hadoop.tmp.dir</name>
    <value>${java.io.tmpdir}</value>
  </property>
</configuration>
