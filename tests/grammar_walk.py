"""Whether the vendor's grammar derives some tokens, by following every path through its rules.

ANTLR's parser works out which single path to take, and in Python that takes ten times as long.
"""

from functools import cache

from antlr4.atn.ATNState import RuleStopState
from antlr4.atn.Transition import PrecedencePredicateTransition, RuleTransition


class Walker:
    """`network` is the parser's ATN: each rule as states, joined by tokens and calls of rules."""

    def __init__(self, network):
        self._network = network
        self._moves = cache(self._find_moves)

    def derives(self, rule, tokens):
        """`tokens` are types, and end with EOF."""
        tokens = [*tokens, None]

        @cache
        def ends(start, precedence, first):
            """The places at which a rule can end, if it starts at token number `first`."""
            found, seen, waiting = set(), set(), [(start, first)]
            while waiting:
                state, place = waiting.pop()
                can_end, after_token, calls = self._moves(state, precedence, tokens[place])
                if can_end:
                    found.add(place)
                reached = {(target, place + 1) for target in after_token}
                for called, its_precedence, back in calls:
                    for end in ends(called, its_precedence, place):
                        reached.add((back, end))
                waiting += reached - seen
                seen |= reached
            return found

        start = self._network.ruleToStartState[rule].stateNumber
        return len(tokens) - 1 in ends(start, 0, 0)

    def _find_moves(self, number, precedence, token):
        """From a state: whether its rule can end, where the token leads, and what to call."""
        can_end, after_token, calls = False, [], []
        seen, waiting = set(), [self._network.states[number]]
        while waiting:
            state = waiting.pop()
            if state in seen:
                continue
            seen.add(state)
            if isinstance(state, RuleStopState):
                can_end = True
                continue
            for move in state.transitions:
                target = move.target
                if isinstance(move, RuleTransition):
                    if self._may_start(target.stateNumber, move.precedence, token):
                        back = move.followState.stateNumber
                        calls.append((target.stateNumber, move.precedence, back))
                elif isinstance(move, PrecedencePredicateTransition):
                    if move.precedence >= precedence:
                        waiting.append(target)
                elif move.isEpsilon:
                    waiting.append(target)
                elif token and move.matches(token, 1, self._network.maxTokenType):
                    after_token.append(target.stateNumber)
        return can_end, after_token, calls

    def _may_start(self, rule_start, precedence, token):
        return any(self._moves(rule_start, precedence, token))
