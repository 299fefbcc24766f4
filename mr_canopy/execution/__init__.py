"""The ways to run a pass: on this machine's cores, or as a job on Hadoop, Spark or EMR."""
