"""The two mrjob jobs, which play Mahout's CanopyMapper, CanopyReducer and clustering mapper."""
