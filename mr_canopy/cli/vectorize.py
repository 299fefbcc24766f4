import argparse
from typing import Any

from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.core.tokens import LONGEST_TOKEN
from mr_canopy.driver.vectorize import vectorize


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    group = parser.add_argument_group("terms and weights")
    group.add_argument(
        "-s",
        "--minSupport",
        dest="min_support",
        type=int,
        metavar="N",
        help="a term must occur N times in all (default: 1; for seq2sparse, Mahout's 2)",
    )
    if parser.command == "seq2sparse":
        parser.set_defaults(min_support=2)
    group.add_argument(
        "-md",
        "--minDF",
        dest="min_df",
        type=int,
        metavar="N",
        help="and in N documents (default: 1)",
    )
    group.add_argument(
        "-x",
        "--maxDFPercent",
        dest="max_df_percent",
        type=float,
        metavar="P",
        help="but in at most P%% of them (default: 99)",
    )
    group.add_argument(
        "-xs",
        "--maxDFSigma",
        dest="max_df_sigma",
        type=float,
        metavar="S",
        help="or, in place of -x, in at most S times the root mean square of that number",
    )
    group.add_argument("-wt", "--weight", metavar="NAME", help="tfidf (the default) or tf")
    group.add_argument(
        "-n",
        "--norm",
        type=float,
        metavar="P",
        help="divide each vector by its p-norm: a number, or INF",
    )
    group.add_argument(
        "-lnorm",
        "--logNormalize",
        dest="log_normalize",
        action="store_true",
        help="with -n, take ln(1 + weight) first",
    )
    group.add_argument(
        "--stop-words",
        metavar="NAME",
        help="lucene (33 English words, the default), english (a longer list), none, or a file",
    )
    arguments.add_reading_and_running(parser, documents=True)

    # Mahout's flags that change nothing here: vectors are always named and in order of index.
    hidden: dict[str, Any] = {"dest": "no_effect", "help": argparse.SUPPRESS}
    parser.add_argument(
        "-nv", "--namedVector", "-seq", "--sequentialAccessVector", action="store_true", **hidden
    )
    parser.add_argument(
        "-chunk", "--chunkSize", "-nr", "--numReducers", "-ml", "--minLLR", **hidden
    )
    parser.add_argument("-ng", "--maxNGramSize", type=_single_words, **hidden)
    parser.add_argument("-a", "--analyzerName", type=_standard_analyzer, **hidden)


def run(given: argparse.Namespace) -> None:
    for name in ("norm", "max_df_sigma"):
        if getattr(given, name) == -1:  # Mahout's way to say "none"
            setattr(given, name, None)
    result = vectorize(**arguments.arguments_of(given))
    drops = {
        "stop word(s)": result.stop_words,
        f"word(s) of more than {LONGEST_TOKEN} characters": result.long_words,
        f"term(s) seen fewer than {given.min_support} times": result.rare_terms,
        "term(s) outside the frequency limits": result.zeroed_terms,
    }
    dropped = ", ".join(f"{count:,} {kind}" for kind, count in drops.items() if count)
    summary.print_fields(
        {
            "Files": f"{result.files:,}",
            "Documents": f"{summary.points_read(result)}; {result.empty_documents:,} have no terms",
            "Terms": f"{result.terms:,}",
            "Dropped": dropped or "nothing",
            "Output": f"{result.vectors_folder}, {result.dictionary}",
        }
    )


def _single_words(size: str) -> None:
    if size != "1":
        raise argparse.ArgumentTypeError(
            "n-grams are not supported; drop it, or join the words of a phrase with _ beforehand"
        )


def _standard_analyzer(name: str) -> None:
    if not name.endswith(".StandardAnalyzer"):
        raise argparse.ArgumentTypeError(
            "only StandardAnalyzer's rules are built in; drop it, and see --stop-words"
        )
