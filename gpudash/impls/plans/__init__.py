"""Launch plans: pure functions of a case and a GPU's limits."""

from collections.abc import Callable
from typing import Any

from gpudash.devices.launch import LaunchPlan, Limits
from gpudash.impls.plans.elementwise import elementwise_plans, random_plans
from gpudash.impls.plans.gemm import gemm_plans
from gpudash.impls.plans.lstm import lstm_plans
from gpudash.impls.plans.movement import move_rows_plans, permute_plans
from gpudash.impls.plans.norms import batchnorm_plans, normalise_plans
from gpudash.impls.plans.reduce import reduce_plans
from gpudash.impls.plans.windows import conv_plans, pool_plans
from gpudash.ops.base import Operation
from gpudash.ops.dtypes import DType

_PLANNERS: dict[str, Callable[[Any, DType, Limits], list[LaunchPlan]]] = {
    **dict.fromkeys(("gemm", "bmm"), gemm_plans),
    **dict.fromkeys(("scalar", "unary", "binary", "special"), elementwise_plans),
    **dict.fromkeys(("softmax", "layernorm"), normalise_plans),
    **dict.fromkeys(("gather", "scatter"), move_rows_plans),
    "batchnorm": batchnorm_plans,
    "conv": conv_plans,
    "lstm": lstm_plans,
    "permute": permute_plans,
    "pool": pool_plans,
    "random": random_plans,
    "reduce": reduce_plans,
}


def plans_for(operation: Operation, dtype: DType, limits: Limits) -> list[LaunchPlan]:
    """Every variant worth timing, the likeliest first. Those that cannot run here are unfit."""
    computed = dtype if operation.multiplies_matrices else dtype.stored
    return _PLANNERS[operation.name](operation, computed, limits)
