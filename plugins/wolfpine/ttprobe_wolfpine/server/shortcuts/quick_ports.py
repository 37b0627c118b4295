"""The registers that kernels use most, reached without bytes and look-ups in between."""

from __future__ import annotations

from typing import Any

from framework.misc.ttsync import TTSync
from framework.network.tt_noc import NUI, NoCOverlay
from framework.pe.tensix.backend import TensixGPR
from framework.pe.tensix.backends.config import TensixBackendConfigurationUnit
from framework.pe.tensix.backends.sync import TensixSyncUnit
from framework.pe.tensix.frontend import TensixFrontend, TensixMOPExpander

from ttprobe_wolfpine.server.noc import registers
from ttprobe_wolfpine.server.patching import around
from ttprobe_wolfpine.server.riscv.decoding import MASK
from ttprobe_wolfpine.server.riscv.ports import FIRST_THREAD, Port
from ttprobe_wolfpine.server.riscv.processor import Processor

_MAKE_NO_WORK = (NUI, TensixBackendConfigurationUnit, TensixMOPExpander, TensixGPR.TensixGPRPerTRISCInMem)


def _of_stream(plain: Port, words: list[int], index: int) -> Port:
    def store(value: int, _: int) -> bool:
        words[index] = value
        return True

    return plain._replace(load=lambda _: words[index], store=store)


def _of_command(plain: Port, buffer: Any, field: str) -> Port:
    def store(value: int, _: int) -> bool:
        setattr(buffer, field, value)
        return True

    port = plain._replace(load=lambda _: getattr(buffer, field))
    # The others change nothing that a kernel would wait for.
    return port if field == "cmd_ctrl" else port._replace(store=store, region=0)


def _of_semaphore(plain: Port, semaphore: Any, tensix: Any) -> Port:
    def store(value: int, size: int) -> bool:
        tensix.look_at_semaphores()
        return plain.store(value, size)

    return plain._replace(load=lambda _: semaphore.value, store=store)


def _of_wait(plain: Port, front: Any) -> Port:
    return plain._replace(
        load=lambda size: None if front.gate else plain.load(size), region=FIRST_THREAD << front.number
    )


def _of_any_other(plain: Port, tensix: Any) -> Port:
    def store(value: int, size: int) -> bool:
        tensix.look_at_everything()
        return plain.store(value, size)

    return plain._replace(store=store)


def apply() -> None:
    @around(Processor, "connect")
    def connect(original: Any, processor: Any, device: Any, offset: int, *arguments: Any) -> Port:
        plain: Port = original(processor, device, offset, *arguments)
        tensix = processor.core.tensix
        if isinstance(device, NoCOverlay):
            return _of_stream(plain, device.stream_regs[offset >> 12], offset >> 2 & 0x3FF)
        if isinstance(device, NUI) and (found := registers.COMMAND_REGISTERS.get(offset)):
            return _of_command(plain, device.request_initiators[found[0]], found[1])
        if isinstance(device, NUI) and offset in registers.COUNTERS:
            counters, index = device.interface.counters, offset - registers.COUNTERS.start >> 2
            return plain._replace(load=lambda _: counters[index] & MASK)
        if isinstance(device, TensixFrontend):
            return plain._replace(store=tensix.fronts[device.thread_id].pushing(processor, plain.store))
        if isinstance(device, TensixSyncUnit) and plain.region:
            return _of_semaphore(plain, device.semaphores[offset >> 2], tensix)
        if isinstance(device, TTSync):
            is_wait = offset == TTSync.TENSIX_SYNC
            return _of_wait(plain, tensix.fronts[device.thread_id]) if is_wait else plain
        return plain if isinstance(device, _MAKE_NO_WORK) else _of_any_other(plain, tensix)
