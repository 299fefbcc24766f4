"""The lists of stop words that have names."""

_LUCENE = """
a an and are as at be but by for if in into is it no not of on or such that the their then there
these they this to was will with
"""

_MORE_ENGLISH = """
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself its itself them theirs themselves those who whom whose which what when where
why how am were been being has have had having do does did doing can could may might must shall
should would about above across after against along among around before behind below between
beyond down during from near off onto out over since through toward towards under until up upon
via within without although because nor so than though unless whether while yet again all also
any both each either every few here just many more most much neither only other own same some too
very
"""

STOP_WORDS = {
    "lucene": frozenset(_LUCENE.split()),
    "english": frozenset((_LUCENE + _MORE_ENGLISH).split()),
    "none": frozenset(),
}
