"""`nnalg lipschitz`."""

from nnalg.cli import common, measure_options
from nnalg.verify.measures.lipschitz_constant import lipschitz


def command(
    net: common.NetArgument,
    on: common.OnOption = None,
    target: measure_options.TargetOption = None,
    norm: measure_options.NormOption = "1",
    timeout: measure_options.BudgetOption = 60,
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Bound the Lipschitz constant of a network, or of its difference from a target.

    Inputs are measured in the norm, and outputs by their largest entry. Ranges default to those of
    the network's certificate.
    """
    network, ranges = measure_options.read_measured(net, name, on)
    formula = None if target is None else measure_options.read_target_option(target, ranges)
    size = measure_options.norm_option(norm)
    found = lipschitz(network, *ranges, target=formula, norm=size, timeout=timeout)
    measure_options.report(found, None, as_json)
