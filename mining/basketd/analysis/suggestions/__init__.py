"""Add-ons for the basket at the till, and a test of them on the shop's own last weeks."""

from basketd.analysis.suggestions.backtest import Backtest, run_backtest
from basketd.analysis.suggestions.suggester import Partnership, Source, Suggester, Suggestion, latest

__all__ = ["Backtest", "Partnership", "Source", "Suggester", "Suggestion", "latest", "run_backtest"]
