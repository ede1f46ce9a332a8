"""MaxCompute's own grammar, as a witness for syntax. `make test` downloads it."""

import sys
from functools import cache
from pathlib import Path

from antlr4 import CommonTokenStream, InputStream, PredictionMode, Token
from antlr4.error.ErrorListener import ErrorListener

from .conftest import THOROUGH
from .grammar_walk import Walker

sys.path.append(str(Path(__file__).resolve().parents[1] / "build" / "grammar"))


class _Collector(ErrorListener):
    def __init__(self):
        self.errors = []

    def syntaxError(self, recognizer, symbol, line, column, message, error):
        self.errors.append(f"{line}:{column} {message[:200]}")


def syntax_errors(script):
    """The vendor's parser has the last word on a refusal, and in a thorough run on everything."""
    sql = str(script)
    is_derived = _is_derived(sql)
    if is_derived and not THOROUGH:
        return []
    # The quick parse accepts only what the full one does, but it may refuse too much.
    errors = _errors(sql, quick=True) and _errors(sql, quick=False)
    assert is_derived == (not errors), f"The walk and the parser disagree: {errors}\n{sql}"
    return errors


def _is_derived(sql):
    from generated.OdpsParser import OdpsParser

    collector = _Collector()
    tokens = _tokens(sql, collector)
    tokens.fill()
    types = [token.type for token in tokens.tokens if token.channel == Token.DEFAULT_CHANNEL]
    return not collector.errors and _walker().derives(OdpsParser.RULE_script, types)


@cache
def _walker():
    from generated.OdpsParser import OdpsParser

    return Walker(OdpsParser.atn)


def _tokens(sql, collector):
    from generated.OdpsLexer import OdpsLexer

    lexer = OdpsLexer(InputStream(sql))
    lexer.removeErrorListeners()
    lexer.addErrorListener(collector)
    return CommonTokenStream(lexer)


def _errors(sql, *, quick):
    from generated.OdpsParser import OdpsParser

    collector = _Collector()
    parser = OdpsParser(_tokens(sql, collector))
    parser.removeErrorListeners()
    parser.addErrorListener(collector)
    if quick:
        _use_context_only_at(OdpsParser.KW_VALUES, parser._interp)
    parser.script()
    return collector.errors


def _use_context_only_at(keyword, simulator):
    """Prediction with full context is slow. Without it, VALUES is taken for a table's name."""
    predict = simulator.adaptivePredict

    def predict_quickly(tokens, decision, context):
        at_keyword = tokens.LA(1) == keyword
        simulator.predictionMode = PredictionMode.LL if at_keyword else PredictionMode.SLL
        return predict(tokens, decision, context)

    simulator.adaptivePredict = predict_quickly


def assert_parses(script):
    errors = syntax_errors(script)
    assert not errors, f"{errors}\n{script}"
