import argparse

from mr_canopy import flags
from mr_canopy.cli import arguments, summary
from mr_canopy.cli.parser import Parser
from mr_canopy.core.tokens import LONGEST_TOKEN
from mr_canopy.driver.vectorize import vectorize

_TERMS = {
    "-s --minSupport N": "a term must occur N times in all (default: 1; for seq2sparse, 2)",
    "-md --minDF N": "and in N documents (default: 1)",
    "-x --maxDFPercent P": "but in at most P%% of them (default: 99)",
    "-xs --maxDFSigma X": "or, in place of -x, in at most X times that number's root mean square",
    "-wt --weight NAME": "tfidf (the default) or tf",
    "-n --norm P": "divide each vector by its p-norm: a number, or INF",
    "-lnorm --logNormalize": "with -n, take ln(1 + weight) first",
    "--char-ngrams N": "the terms are each word's runs of N characters, which survive misspelling",
    "--stop-words NAME": "lucene (33 English words, the default), english (more), none, or a file",
}


def add_flags(parser: Parser) -> None:
    arguments.add_paths(parser)
    parser.section("terms and weights", _TERMS)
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
        "stop word(s)": result.stop_words,
        f"word(s) of more than {LONGEST_TOKEN} characters": result.long_words,
        f"term(s) seen fewer than {given.min_support} times": result.rare_terms,
        "term(s) outside the frequency limits": result.zeroed_terms,
    }
    dropped = ", ".join(f"{count:,} {kind}" for kind, count in drops.items() if count)
    summary.show(
        given,
        result,
        {
            "Files": f"{result.files:,}",
            "Documents": f"{summary.points_read(result)}; {result.empty_documents:,} have no terms",
            "Terms": f"{result.terms:,}",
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
