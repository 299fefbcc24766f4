"""Runs one job anywhere: on this machine's cores, or through Hadoop, EMR or Spark."""
