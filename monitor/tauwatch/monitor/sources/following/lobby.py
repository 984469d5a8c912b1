"""Files that wait to be begun, in the order of their rows."""

from bisect import insort
from collections.abc import Callable, Hashable
from heapq import heapify, heappop, heappush

from tauwatch.adapters.tail import Name
from tauwatch.monitor.sources.following.succession import Arrival


class Lobby:
    """Files named alike queue together, so that a long backlog holds up no other instrument."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, list[Arrival]] = {}

    def add(self, arrival: Arrival) -> None:
        name = Name.of(arrival.trail.origin)
        key = name.folders, name.series, name.extension, arrival.opening.serial
        insort(self._queues.setdefault(key, []), arrival, key=lambda each: each.order)

    @property
    def bytes_waiting(self) -> int:
        return sum(each.trail.stamp.size for queue in self._queues.values() for each in queue)

    def heads(self) -> list[Arrival]:
        return [queue[0] for queue in self._queues.values() if queue]

    def call(self, admit: Callable[[Arrival], bool]) -> None:
        """Offer the files, earliest first. One that is not taken keeps its queue waiting."""
        queues = list(self._queues.values())
        heap = [(queue[0].order, index) for index, queue in enumerate(queues)]
        heapify(heap)
        while heap:
            index = heappop(heap)[1]
            queue = queues[index]
            if admit(queue[0]):
                del queue[0]
                if queue:
                    heappush(heap, (queue[0].order, index))
        self._queues = {key: queue for key, queue in self._queues.items() if queue}
