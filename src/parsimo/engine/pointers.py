"""The two things that kernels need of addresses: to take one, and to read from one."""

from typing import Any

from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # Its stub keeps the typing context as an argument.


@intrinsic
def address_of(typing_context: Any, value: Any) -> Any:
    """Copy a scalar to the caller's stack and return its address, as Fortran routines expect."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = cgutils.alloca_once_value(builder, arguments[0])
        return builder.ptrtoint(slot, context.get_value_type(types.uintp))

    return types.uintp(value), generate


@intrinsic
def pointer_to(typing_context: Any, address: Any, scalar_type: Any) -> Any:
    """View an address as a pointer to ``scalar_type``."""
    pointer = types.CPointer(scalar_type.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, scalar_type), generate
