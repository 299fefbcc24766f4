"""Turn texts into vectors, which the other commands can cluster or compare.

The input is a table, JSON lines, or a folder with one document in each file.
Each word is a term, and each term is one dimension of the vectors. A term
weighs more the more often a document has it, and the fewer other documents do.
A row's id and its other columns stay with its vector, so that the tables of
later commands have them. Compare the vectors with -dm cosine.

examples:
  mr-canopy vectorize -i articles -o vectors --stop-words english
  mr-canopy vectorize -i shops.csv -o vectors --text-column shop,street --char-ngrams 3
  mr-canopy vectorize -i new-articles -o new-vectors --dictionary vectors
"""

import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.core.tokens import LONGEST_TOKEN
from mr_canopy.driver.vectorize import vectorize
from mr_canopy.formats.tables.columns import listed
from mr_canopy.passes.carried import LONGEST_CELL

_TERMS = {
    "--stop-words NAME": "the words to ignore: lucene (33 English words, the default), english (a "
    "longer list, which is better for finding topics), none, or a file of your own",
    "--char-ngrams N": "use each run of N characters in a word as a term; 3 suits names and "
    "addresses, whose spellings differ",
    "-s --minSupport N": "drop a term that occurs fewer than N times in all (default: 1, or 2 if "
    "the command is called seq2sparse)",
    "-md --minDF N": "give no weight to a term that is in fewer than N documents (default: 1)",
    "-x --maxDFPercent P": "give no weight to a term that is in more than P%% of the documents "
    "(default: 99)",
    "-xs --maxDFSigma X": "in place of -x, give no weight to a term that is in more than X times "
    "as many documents as the root mean square over all terms",
    "-wt --weight NAME": "tfidf (the default) makes rare terms count for more; tf only counts",
    "-n --norm P": "divide each vector by its p-norm, where P is a number or INF; 2 gives every "
    "vector the length 1",
    "-lnorm --logNormalize": "with -n, first replace each weight by ln(1 + weight)",
    "--dictionary DIR": "use the terms and weights of an earlier vectorize, whose output is DIR, "
    "so that these texts can be assigned to the clusters of the earlier ones",
}
_NEXT_LINE = ",\n" + " " * 16  # under the start of a summary line's value
_COLUMNS = {
    "--keep-columns A,B": "the columns to keep with the vectors beside the id, so that the tables "
    f"of later commands have them (default: all that have no value of more than "
    f"{LONGEST_CELL:,} characters)",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    parser.section("terms and weights", _TERMS)
    parser.section("other columns", _COLUMNS)
    if parser.command == "seq2sparse":
        parser.set_defaults(min_support=2)
    arguments.add_reading_and_running(parser, flags.DOCUMENTS)
    # Vectors are always named, and in order of index.
    arguments.accept(parser, "-nv --namedVector -seq --sequentialAccessVector")
    arguments.accept(parser, "-chunk --chunkSize -nr --numReducers -ml --minLLR VALUE")
    arguments.accept(parser, "-ng --maxNGramSize VALUE", type=_single_words)
    arguments.accept(parser, "-a --analyzerName VALUE", type=_standard_analyzer)


def run(given: argparse.Namespace) -> None:
    for name in ("norm", "max_df_sigma"):
        if getattr(given, name) == -1:  # Mahout's way to say "none"
            setattr(given, name, None)
    result = vectorize(**arguments.arguments_of(given))
    drops = {
        "occurrence(s) of stop words": result.stop_words,
        f"occurrence(s) of words of more than {LONGEST_TOKEN} characters": result.long_words,
        f"distinct term(s) seen fewer than {given.min_support} times": result.rare_terms,
        "distinct term(s) that are not in the dictionary": result.unknown_terms,
        "distinct term(s) in too few or too many documents": result.zeroed_terms,
    }
    dropped = _NEXT_LINE.join(f"{count:,} {kind}" for kind, count in drops.items() if count)
    summary.show(
        given,
        result,
        {
            "Files": f"{result.files:,}",
            "Documents": f"{summary.points_read(result)}; {result.empty_documents:,} have no terms",
            "Terms": f"{result.terms:,}",
            "Columns": listed(result.columns) or None,
            "Dropped": dropped or "nothing",
            "Output": f"{result.vectors_folder}, {result.dictionary}",
        },
    )


def _single_words(size: str) -> None:
    if size != "1":
        raise argparse.ArgumentTypeError(
            "word n-grams are not supported; drop it, or first join a phrase's words with _"
        )


def _standard_analyzer(name: str) -> None:
    if not name.endswith(".StandardAnalyzer"):
        raise argparse.ArgumentTypeError(
            "only StandardAnalyzer's rules are built in; drop it, and see --stop-words"
        )
