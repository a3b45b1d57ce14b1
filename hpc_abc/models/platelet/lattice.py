"""The plate's cells, and the lottery that decides where clusters grow.

An empty cell holds tickets: always one in `mixed`, and one for each platelet waiting on it in `pinned`. When
the cell joins the rim (a 4-neighbour is occupied) its tickets go into the urn, and any of them can fill it.

Cells are drawn in small batches and then filled, so that the processor overlaps their cache misses. The hot
loops avoid branches that depend on chance: they always write, and advance a count by 0 or 1. Indices are cast
to unsigned, which spares numba's test for negative ones.
"""

import numpy as np
from numpy import int64, uint32, uint64

from hpc_abc.models.jit import bare, bare_inline, prefetch
from hpc_abc.models.platelet import clusters, device, draws
from hpc_abc.models.platelet.clusters import HALF
from hpc_abc.models.platelet.draws import WORDS, below, draw_words, scramble

ROW_BITS = 9
ROW = 1 << ROW_BITS  # a cell's index is row * ROW + column
CELL_BITS = 2 * ROW_BITS
CELL_MASK = (1 << CELL_BITS) - 1

# A cell's value is its number of tickets, or one of these. No two clusters start on touching cells, so a
# plate needs at most 223² labels, and 16 bits are enough.
RIM = 1024
DRAWN = RIM + 1  # about to be filled
FIRST_LABEL = RIM + 2

BATCH = 128
COPIES = 4  # of a ticket, written without looking at how many are needed
MOST_TICKETS = int(device.MAX_NAP * device.HEIGHTS[1])  # memory that is never touched costs nothing

# All the state of a run is one record, so compiled code reaches everything from one pointer.
LATTICE = np.dtype(
    [
        *draws.FIELDS,
        ("side", int64),
        ("occupied", int64),
        ("tickets", int64),  # in the urn
        ("void", int64),  # in `mixed`, the tickets in the urn whose cells were filled by seeds
        ("batch", np.uint32, BATCH),
        *clusters.FIELDS,
        ("grid", np.uint16, device.FULL_SIDE * ROW),
        ("urn", np.uint32, MOST_TICKETS + COPIES),  # a ticket is a cell, and above it the number that it held
    ],
    align=True,
)


def cluster_map(lattice: np.void) -> np.ndarray:
    side = lattice["side"]
    return lattice["names"][lattice["grid"].reshape(-1, ROW)[:side, :side]] & HALF


@bare
def reset(lattice: np.record, side: int, tickets: int, key: uint64) -> None:
    """Start a run: every cell is empty and holds the given number of tickets."""
    for cell in range(side * ROW):
        lattice.grid[cell] = tickets
    for value in range(FIRST_LABEL):
        lattice.names[value] = 0
    lattice.occupied = lattice.clusters = lattice.tickets = lattice.void = 0
    lattice.side, lattice.unused_label, lattice.counter = side, FIRST_LABEL, scramble(key)


@bare_inline
def record(lattice: np.record, nap: int, ap: int, out: np.ndarray) -> None:
    out[0], out[1], out[2], out[3] = lattice.clusters, lattice.occupied, nap, ap


@bare
def _draw_cells(lattice: np.record, count: int) -> None:
    """Put random cells in `words`."""
    draw_words(lattice, count)
    side = uint32(lattice.side)
    for index in range(count):
        word = lattice.words[index]
        lattice.words[index] = below(word, side) << uint64(ROW_BITS) | below(uint32(word * side), side)


@bare
def scatter(lattice: np.record, count: int) -> None:
    """Drop tickets on random cells. Those that fall on the rim go straight into the urn."""
    tickets = lattice.tickets
    for done in range(0, count, WORDS):
        size = min(WORDS, count - done)
        _draw_cells(lattice, size)
        for index in range(size):
            cell = lattice.words[index]
            value = lattice.grid[cell]
            lattice.grid[cell] = value + (value < RIM - 1)
            lattice.urn[uint64(tickets)] = cell
            tickets += value == RIM
    lattice.tickets = tickets


@bare
def add_further_tickets(lattice: np.record, start: int) -> None:
    """Filling puts one ticket of each new rim cell in the urn. Add the rest, for those from `start` on."""
    urn, tickets = lattice.urn, lattice.tickets
    for slot in range(start, lattice.tickets):
        ticket = urn[uint64(slot)]
        further = int64(ticket >> CELL_BITS) - 1
        for copy in range(COPIES):
            urn[uint64(tickets + copy)] = ticket
        for copy in range(COPIES, further):
            urn[uint64(tickets + copy)] = ticket
        tickets += further
    lattice.tickets = tickets


@bare
def seed(lattice: np.record, tries: int) -> int:
    """Try random cells, fill those that are empty, and return how many they were."""
    before = lattice.occupied
    for done in range(0, tries, BATCH):
        size, count = min(BATCH, tries - done), 0
        _draw_cells(lattice, size)
        for index in range(size):
            cell = uint64(lattice.words[index])
            lattice.void += lattice.grid[cell] == RIM
            count = _claim(lattice, count, cell)
        _fill(lattice, count)
    return lattice.occupied - before


@bare
def grow(lattice: np.record, wanted: int) -> int:
    """Draw up to a batch of tickets, fill their cells unless already occupied, and return how many."""
    urn, batch, tickets = lattice.urn, lattice.batch, lattice.tickets
    size, count = min(wanted, tickets, BATCH), 0
    draw_words(lattice, size)
    for index in range(size):
        slot = below(lattice.words[index], tickets)
        tickets -= 1
        batch[index], urn[slot] = urn[slot] & CELL_MASK, urn[uint64(tickets)]
    for index in range(size):
        count = _claim(lattice, count, uint64(batch[index]))
    lattice.tickets = tickets
    lattice.void -= size - count
    _fill(lattice, count)
    return count


@bare_inline
def _claim(lattice: np.record, count: int, cell: uint64) -> int:
    """Add a cell to the batch, unless it is occupied or there already."""
    value = lattice.grid[cell]
    prefetch(lattice.grid, int64(cell) - ROW)
    prefetch(lattice.grid, int64(cell) + ROW)
    lattice.grid[cell] = max(value, DRAWN)
    lattice.batch[uint64(count)] = cell
    return count + (value < DRAWN)


@bare
def _fill(lattice: np.record, count: int) -> None:
    """Occupy the first cells of the batch."""
    inner, tickets = uint64(lattice.side - 2), lattice.tickets
    for index in range(count):
        cell = int64(lattice.batch[index])
        row, column = cell >> ROW_BITS, cell & (ROW - 1)
        if uint64(row - 1) < inner and uint64(column - 1) < inner:  # constant offsets are much the faster
            tickets = _occupy(lattice, tickets, cell, -ROW, ROW, -1, 1)
        else:
            tickets = _occupy_edge(lattice, tickets, cell)
    lattice.tickets = tickets
    lattice.occupied += count


@bare
def _occupy_edge(lattice: np.record, tickets: int, cell: int) -> int:
    row, column, last = cell >> ROW_BITS, cell & (ROW - 1), lattice.side - 1
    up, down = -ROW if row > 0 else last * ROW, ROW if row < last else -last * ROW
    left, right = -1 if column > 0 else last, 1 if column < last else -last
    return _occupy(lattice, tickets, cell, up, down, left, right)


@bare_inline
def _occupy(lattice: np.record, tickets: int, cell: int, up: int, down: int, left: int, right: int) -> int:
    """Label a cell and put its 4-neighbours on the rim. Returns the number of tickets in the urn."""
    above, beneath = cell + up, cell + down
    around = (
        _name(lattice, above + left) | _name(lattice, above) | _name(lattice, above + right)
        | _name(lattice, cell + left) | _name(lattice, cell + right)
        | _name(lattice, beneath + left) | _name(lattice, beneath) | _name(lattice, beneath + right)
    )  # fmt: skip
    if around == 0:
        around = clusters.start(lattice)
    elif not clusters.is_one(around):
        around = _bridge(lattice, cell, (up, 0, down), (left, 0, right))
    lattice.grid[uint64(cell)] = around & HALF
    tickets = _open(lattice, tickets, above)
    tickets = _open(lattice, tickets, beneath)
    tickets = _open(lattice, tickets, cell + left)
    return _open(lattice, tickets, cell + right)


@bare_inline
def _name(lattice: np.record, cell: int) -> int64:
    return int64(lattice.names[lattice.grid[uint64(cell)]])


@bare_inline
def _open(lattice: np.record, tickets: int, cell: int) -> int:
    value = int64(lattice.grid[uint64(cell)])
    lattice.grid[uint64(cell)] = max(value, RIM)
    lattice.urn[uint64(tickets)] = cell | value << CELL_BITS
    return tickets + int(uint64(value - 1) < uint64(RIM - 1))  # if it held any, and was not on the rim


@bare
def _bridge(lattice: np.record, cell: int, rows: tuple[int, int, int], columns: tuple[int, int, int]) -> int:
    """Merge the clusters around a cell, and return their name."""
    while True:
        highest, lowest = 0, HALF
        for row in rows:
            for column in columns:
                name = _name(lattice, cell + row + column) & HALF
                highest, lowest = max(highest, name), min(lowest, (name - 1) & HALF)
        if lowest + 1 == highest:
            return highest
        clusters.merge(lattice, lowest + 1, highest)
