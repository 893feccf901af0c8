/* Keeps the pages of shadow memory, and finds races in them. shadow.h defines the terms. */
#include "cpu/ptx/check/shadow.h"

#include "cpu/ptx/run/machine.h"

#include <pthread.h>
#include <stdlib.h>

/* A cell holds a lane, a flag and the number of a record, or 0. The flag says that the memory has changed since. */
typedef uint32_t Cell;
enum { LANE_BITS = 5, LANES = (1 << LANE_BITS) - 1, OUTDATED = 1 << LANE_BITS, RECORD_SHIFT = LANE_BITS + 1 };

/* Beyond this many unordered reads or writes of a granule, further ones are checked but not remembered. */
enum { MAX_PLANES = 32 };

typedef struct Plane {
  struct Plane *next;
  size_t used; /* cells that are not 0 */
  Cell cells[];
} Plane;

struct PtxPage {
  pthread_mutex_t lock;
  Plane *planes[2];   /* of reads, and of writes */
  uint8_t *causes;    /* NULL while no byte is undefined, or all are unset */
  uint32_t undefined; /* bytes */
  uint32_t size;
  unsigned shift; /* a granule has 1 << shift bytes */
};

static size_t page_count(size_t size) { return (size + PTX_PAGE_SIZE - 1) >> PTX_PAGE_SHIFT; }
static size_t granules(size_t bytes, unsigned shift) { return (bytes + ((size_t)1 << shift) - 1) >> shift; }
static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static const PtxAuthor *author_of(Cell cell) { return &record_at(cell >> RECORD_SHIFT)->author; }

/* How many of the cells, from the first on, differ only in their lanes. */
static size_t count_alike(const Cell *cells, size_t count) {
  enum { GROUP = 8 };
  typedef Cell __attribute__((vector_size(GROUP / 2 * sizeof(Cell)), aligned(sizeof(Cell)), may_alias)) Half;
  typedef uint64_t __attribute__((vector_size(sizeof(Half)))) Pair;
  size_t alike = count == 1;
  for (; alike + GROUP <= count; alike += GROUP) {
    const Half *halves = (const Half *)(cells + alike);
    Pair differences = (Pair)(((halves[0] ^ cells[0]) | (halves[1] ^ cells[0])) >> LANE_BITS);
    if (differences[0] | differences[1]) break;
  }
  while (alike < count && (cells[alike] ^ cells[0]) <= LANES) alike++;
  return alike;
}

static void erase(Plane *plane, size_t first, size_t count, PtxSpares *spares) {
  for (size_t at = first, alike; at < first + count; at += alike) {
    alike = count_alike(plane->cells + at, first + count - at);
    if (plane->cells[at]) plane->used -= alike;
    luacuda_record_release(spares, plane->cells[at] >> RECORD_SHIFT, alike);
  }
  memset(plane->cells + first, 0, count * sizeof(Cell));
}

/* ---- Pages ---- */

PtxShadow *luacuda_shadow_new(const uint8_t *host, size_t size, bool tracks_unset) {
  PtxShadow *shadow = calloc(1, sizeof *shadow + page_count(size) * sizeof *shadow->pages);
  if (shadow) *shadow = (PtxShadow){.host = host, .size = size, .tracks_unset = tracks_unset};
  return shadow;
}

static void free_page(PtxPage *page, PtxSpares *spares) {
  for (int writes = 0; writes < 2; writes++) {
    for (Plane *plane = page->planes[writes], *next; plane; plane = next) {
      next = plane->next;
      erase(plane, 0, granules(page->size, page->shift), spares);
      free(plane);
    }
  }
  pthread_mutex_destroy(&page->lock);
  free(page->causes);
  free(page);
}

void luacuda_shadow_free(PtxShadow *shadow) {
  if (!shadow) return;
  PtxSpares spares = {0};
  for (size_t i = 0; i < page_count(shadow->size); i++)
    if (shadow->pages[i]) free_page(shadow->pages[i], &spares);
  luacuda_record_return_spares(&spares);
  free(shadow);
}

void luacuda_shadow_share(PtxShadow *shadow, const uint8_t *host) {
  shadow->host = host;
  shadow->tracks_unset = false;
}

void luacuda_shadow_track_unset(PtxShadow *shadow) { shadow->tracks_unset = true; }

void luacuda_shadow_set_rows(PtxShadow *shadow, size_t width, size_t pitch) {
  shadow->width = width;
  shadow->pitch = pitch;
}

static PtxPage *page_at(PtxShadow *shadow, size_t index) {
  PtxPage *page = shadow->pages[index];
  if (page) return page;
  PtxPage *made = luacuda_check_allocate(sizeof *made);
  if (!made) return NULL;
  pthread_mutex_init(&made->lock, NULL);
  made->undefined = made->size = (uint32_t)smaller(PTX_PAGE_SIZE, shadow->size - (index << PTX_PAGE_SHIFT));
  made->shift = PTX_PAGE_SHIFT;
  if (atomic_compare_exchange_strong(&shadow->pages[index], &page, made)) return made;
  free_page(made, NULL);
  return page;
}

static Plane *new_plane(const PtxPage *page, unsigned shift) {
  return luacuda_check_allocate(sizeof(Plane) + granules(page->size, shift) * sizeof(Cell));
}

/* Makes the granules smaller. A plane for which there is no memory is dropped. */
static void split(PtxPage *page, unsigned shift) {
  size_t count = granules(page->size, shift);
  size_t parts = (size_t)1 << (page->shift - shift);
  for (int writes = 0; writes < 2; writes++) {
    for (Plane **link = &page->planes[writes]; *link;) {
      Plane *old = *link;
      Plane *plane = new_plane(page, shift);
      for (size_t at = 0; plane && at < count; at += parts) {
        Cell cell = old->cells[at / parts];
        size_t copies = cell ? smaller(parts, count - at) : 0;
        for (size_t i = 0; i < copies; i++) plane->cells[at + i] = cell;
        if (copies) record_at(cell >> RECORD_SHIFT)->references += copies - 1;
        plane->used += copies;
      }
      *link = plane ? plane : old->next;
      if (plane) plane->next = old->next, link = &plane->next;
      free(old);
    }
  }
  page->shift = shift;
}

/* Makes the bytes from `at` to `end` whole granules, none of which is larger than 1 << max_shift. */
static void fit(PtxPage *page, size_t at, size_t end, unsigned max_shift) {
  size_t edges = at | (end == page->size ? 0 : end) | (size_t)1 << smaller(max_shift, PTX_PAGE_SHIFT);
  if (edges & (((size_t)1 << page->shift) - 1)) split(page, (unsigned)__builtin_ctzll(edges));
}

/* Freeing an empty plane keeps the cost of an update in place to that of its writes. */
static void free_empty_planes(Plane **link) {
  while (*link) {
    Plane *plane = *link;
    if (plane->used) {
      link = &plane->next;
    } else {
      *link = plane->next;
      free(plane);
    }
  }
}

/* ---- Which bytes are defined ---- */

static uint32_t count_undefined(const uint8_t *causes, size_t size) {
  const uint64_t ones = 0x0101010101010101;
  uint32_t count = 0;
  size_t at = 0;
  for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
    memcpy(&word, causes + at, sizeof word);
    count += (uint32_t)(((word | word >> 1) & ones) * ones >> 56);
  }
  for (; at < size; at++) count += causes[at] != PTX_DEFINED;
  return count;
}

static void read_causes(const PtxPage *page, size_t at, size_t size, PtxStretch *stretch, size_t done) {
  if (!page->undefined || (page->causes && !count_undefined(page->causes + at, size))) return;
  if (!stretch->is_undefined) memset(stretch->causes, PTX_DEFINED, stretch->size);
  stretch->is_undefined = true;
  if (page->causes)
    memcpy(stretch->causes + done, page->causes + at, size);
  else
    memset(stretch->causes + done, PTX_UNSET, size);
}

bool luacuda_shadow_is_defined(const PtxShadow *shadow, const uint8_t *host, size_t size) {
  for (size_t offset = (size_t)(host - shadow->host), part; size; offset += part, size -= part) {
    size_t at = offset % PTX_PAGE_SIZE;
    part = smaller(size, PTX_PAGE_SIZE - at);
    const PtxPage *page = shadow->pages[offset >> PTX_PAGE_SHIFT];
    if (!page || (page->undefined && (!page->causes || count_undefined(page->causes + at, part)))) return false;
  }
  return true;
}

/* Sets the causes of bytes to `causes`, or all to `same` if that is NULL. */
static void write_causes(PtxPage *page, size_t at, size_t size, const uint8_t *causes, PtxCause same) {
  if (!causes && !page->causes && page->undefined == (same ? page->size : 0)) return;
  if (!causes && size == page->size) {
    free(page->causes);
    page->causes = NULL;
    page->undefined = same ? page->size : 0;
    return;
  }
  if (!page->causes) {
    if (!(page->causes = luacuda_check_allocate(page->size))) return;
    if (page->undefined) memset(page->causes, PTX_UNSET, page->size);
  }
  page->undefined -= count_undefined(page->causes + at, size);
  page->undefined += causes ? count_undefined(causes, size) : same ? (uint32_t)size : 0;
  if (causes)
    memcpy(page->causes + at, causes, size);
  else
    memset(page->causes + at, same, size);
  if (page->undefined) return;
  free(page->causes);
  page->causes = NULL;
}

void luacuda_shadow_renew(PtxShadow *shadow, const uint8_t *host, size_t size) {
  for (size_t offset = (size_t)(host - shadow->host), part; size; offset += part, size -= part) {
    size_t at = offset % PTX_PAGE_SIZE;
    part = smaller(size, PTX_PAGE_SIZE - at);
    PtxPage *page = shadow->pages[offset >> PTX_PAGE_SHIFT];
    if (!page) continue;
    pthread_mutex_lock(&page->lock);
    write_causes(page, at, part, NULL, PTX_UNSET);
    if (!shadow->is_private) fit(page, at, at + part, PTX_PAGE_SHIFT);
    /* An earlier block's accesses to shared memory are below the floor, so they can stay. */
    for (int writes = 0; writes < 2 && !shadow->is_private; writes++)
      for (Plane *plane = page->planes[writes]; plane; plane = plane->next)
        erase(plane, at >> page->shift, granules(part, page->shift), NULL);
    pthread_mutex_unlock(&page->lock);
  }
}

/* ---- Races ---- */

/* A run is a sequence of granules that all have the same history, so that one decision serves for all of them. It
 * starts as long as the access, and each plane may shorten it. */
typedef struct {
  PtxPage *page;
  size_t first, count;
  size_t done; /* bytes of the stretch before it */
  bool is_private;
  const PtxStretch *stretch;

  Plane *replaced[2 * MAX_PLANES], *outdated[2 * MAX_PLANES];
  unsigned replaced_count, outdated_count;
  Plane *vacant;    /* where the new access can go */
  Plane *rivals[2]; /* unordered accesses of the same kind and task */
  Plane *kept;      /* the same thread's earlier store, which stands for this one too */
  unsigned rival_count, plane_count;
} Run;

static unsigned lane_at(const PtxVisit *visit, const Run *run, size_t granule) {
  return run->stretch->lane + (unsigned)((run->done + (granule << run->page->shift)) >> visit->lane_shift);
}

static bool task_precedes(PtxVisit *visit, const PtxTask *task) {
  if (task != visit->last_task) visit->last_precedes = luacuda_task_precedes(task, visit->author.task);
  visit->last_task = task;
  return visit->last_precedes;
}

static PtxRelation relate(PtxVisit *visit, Run *run, const Cell *cells) {
  const PtxAuthor *earlier = author_of(cells[0]);
  const PtxAuthor *now = &visit->author;
  const PtxThreads *threads = visit->threads;
  if (earlier->task != now->task ? task_precedes(visit, earlier->task) : !threads) return PTX_ORDERED_BEFORE;
  if (!threads || !earlier->in) return PTX_UNORDERED_WITH;
  if (run->is_private && earlier->time < threads->floor) return PTX_ORDERED_BEFORE;
  if (threads_warp_precedes(threads, earlier, now)) return PTX_ORDERED_BEFORE;
  if (earlier->warp != now->warp && !threads->has_clocks) return PTX_UNORDERED_WITH;
  PtxRelation relation = luacuda_threads_relate(threads, earlier, cells[0] & LANES, now, lane_at(visit, run, 0));
  bool by_lane_alone =
      earlier->warp == now->warp &&
      (relation == PTX_SAME_THREAD || (!threads->has_clocks && !threads->warps[now->warp % PTX_MAX_WARPS].pair_floors));
  size_t same = 1;
  if (by_lane_alone)
    while (same < run->count && ((cells[same] & LANES) == lane_at(visit, run, same)) == (relation == PTX_SAME_THREAD))
      same++;
  else
    while (same < run->count &&
           luacuda_threads_relate(threads, earlier, cells[same] & LANES, now, lane_at(visit, run, same)) == relation)
      same++;
  run->count = same;
  return relation;
}

static bool is_strong(const PtxAuthor *author) { return author_order(author) & PTX_STRONG; }

/* The ISA's term for two strong accesses whose scopes include each other's threads. They never race. */
static bool are_morally_strong(const PtxAuthor *a, const PtxAuthor *b) {
  return is_strong(a) && is_strong(b) &&
         (!((author_order(a) | author_order(b)) & PTX_BLOCK_SCOPE) || author_block(a) == author_block(b));
}

/* How many of the run's granules, from the first on, a store leaves as they are. */
static size_t count_unchanged(const Run *run) {
  const uint8_t *old = run->stretch->host + run->done;
  const uint8_t *values = run->stretch->values + run->done;
  size_t size = run->count << run->page->shift;
  size_t same = 0;
  while (same < size && old[same] == values[same]) same++;
  return same >> run->page->shift;
}

/* Whether a strong read has observed the strong writes of the run's first granule. That orders those writes before the
 * reader's later accesses, with no fence. Not every reader is remembered, so any reader of this task counts. */
static bool is_observed(const PtxVisit *visit, const Run *run) {
  for (const Plane *plane = run->page->planes[false]; plane; plane = plane->next) {
    Cell cell = plane->cells[run->first];
    if (cell && !(cell & OUTDATED) && is_strong(author_of(cell)) && author_of(cell)->task == visit->author.task)
      return true;
  }
  return false;
}

/* Whether an unordered access, where one of the two writes, is harmless all the same. */
static bool is_excused(const PtxVisit *visit, Run *run, Cell cell, bool wrote) {
  const PtxAuthor *earlier = author_of(cell);
  if (are_morally_strong(earlier, &visit->author)) return true;
  unsigned writer = author_order(wrote ? earlier : &visit->author);
  if (wrote != visit->writes && writer & PTX_ALLOWS_GUESSES && earlier->task == visit->author.task) return true;
  if (!wrote || !earlier->in) return false;
  if (is_strong(earlier) && !is_strong(&visit->author) && is_observed(visit, run)) {
    run->count = 1;
    return true;
  }
  if (!run->stretch->values || earlier->task != visit->author.task) return false;
  size_t unchanged = cell & OUTDATED || earlier->in->role == PTX_ATOMIC ? 0 : count_unchanged(run);
  if (unchanged) run->count = unchanged;
  return unchanged;
}

/* Decides what becomes of one plane's cells. Returns false if they race with the visit. */
static bool examine(PtxVisit *visit, Run *run, Plane *plane, bool wrote) {
  const Cell *cells = plane->cells + run->first;
  const PtxAuthor *now = &visit->author;
  bool is_same_kind = wrote == visit->writes;
  run->count = count_alike(cells, run->count);
  run->plane_count += is_same_kind;
  if (!cells[0]) {
    if (is_same_kind && !run->vacant) run->vacant = plane;
    return true;
  }
  const PtxAuthor *earlier = author_of(cells[0]);
  PtxRelation relation = relate(visit, run, cells);
  if (relation == PTX_UNORDERED_WITH && (wrote || visit->writes) && !is_excused(visit, run, cells[0], wrote)) {
    visit->race = (PtxRace){*earlier, cells[0] & LANES, lane_at(visit, run, 0),
                            wrote,    visit->writes,    run->stretch->host + run->done};
    earlier->task->references++;
    return false;
  }
  if (wrote && !visit->writes) return true;
  bool is_alike = is_same_kind && earlier->task == now->task && is_strong(earlier) == is_strong(now);
  /* An atomic that returns a value observes the strong writes before it, and so comes after them. */
  bool follows = relation != PTX_UNORDERED_WITH || (is_alike && wrote && ptx_observes(now->in));
  if (is_alike && relation == PTX_SAME_THREAD && earlier->time == now->time && !is_strong(now) &&
      (!wrote || run->stretch->values)) {
    run->kept = plane;
  } else if (follows && (is_strong(earlier) || !is_strong(now))) {
    /* A weak access outlasts a strong one, since it races with other strong ones. */
    run->replaced[run->replaced_count++] = plane;
    if (is_same_kind && !run->vacant) run->vacant = plane;
  } else if (is_alike && run->rival_count < 2) {
    run->rivals[run->rival_count++] = plane;
  } else if (!is_same_kind && is_strong(earlier)) {
    run->outdated[run->outdated_count++] = plane;
  }
  return true;
}

static int distance(const PtxAuthor *a, const PtxAuthor *b) {
  return (author_block(a) != author_block(b)) + (a->warp != b->warp);
}

/* Returns the plane in which to remember the access, or NULL if the others say as much. */
static Plane *choose_plane(const PtxVisit *visit, Run *run) {
  if (run->kept) return NULL;
  if (run->rival_count == 2) {
    const PtxAuthor *first = author_of(run->rivals[0]->cells[run->first]);
    Cell second = run->rivals[1]->cells[run->first];
    bool is_better =
        distance(first, &visit->author) > distance(first, author_of(second)) || (second & OUTDATED && !visit->writes);
    if (is_better) run->replaced[run->replaced_count++] = run->rivals[1];
    return is_better ? run->rivals[1] : NULL;
  }
  if (run->vacant || run->plane_count == MAX_PLANES) return run->vacant;
  Plane **link = &run->page->planes[visit->writes];
  while (*link) link = &(*link)->next;
  return *link = new_plane(run->page, run->page->shift);
}

static void remember(PtxVisit *visit, Run *run) {
  Plane *plane = choose_plane(visit, run);
  size_t first = run->first;
  size_t count = run->count;
  for (unsigned i = 0; i < run->replaced_count; i++) {
    Plane *old = run->replaced[i];
    luacuda_record_release(visit->spares, old->cells[first] >> RECORD_SHIFT, count);
    if (old != plane) memset(old->cells + first, 0, count * sizeof(Cell));
    old->used -= count;
  }
  for (unsigned i = 0; i < run->outdated_count; i++)
    for (size_t k = 0; k < count; k++) run->outdated[i]->cells[first + k] |= OUTDATED;
  /* A thread that stores two values races with any other store, even of the second value. */
  for (size_t k = 0, size = (size_t)1 << run->page->shift; run->kept && visit->writes && k < count; k++) {
    size_t at = run->done + k * size;
    if (!(run->kept->cells[first + k] & OUTDATED) &&
        memcmp(run->stretch->host + at, run->stretch->values + at, size) != 0)
      run->kept->cells[first + k] |= OUTDATED;
  }
  if (!plane) return;
  if (!*visit->record) *visit->record = luacuda_record_new(visit->spares, &visit->author);
  Cell *cells = plane->cells + first;
  if (!*visit->record) {
    memset(cells, 0, count * sizeof *cells);
    return;
  }
  record_at(*visit->record)->references += count;
  plane->used += count;
  Cell cell = *visit->record << RECORD_SHIFT;
  if (visit->lane_shift == run->page->shift) {
    cell |= lane_at(visit, run, 0);
    for (size_t k = 0; k < count; k++) cells[k] = cell + (Cell)k;
  } else {
    for (size_t k = 0; k < count; k++) cells[k] = cell | lane_at(visit, run, k);
  }
}

static bool visit_page(PtxVisit *visit, Run *run, size_t at, size_t size) {
  PtxPage *page = run->page;
  fit(page, at, at + size, visit->lane_shift);
  run->first = at >> page->shift;
  for (size_t left = granules(size, page->shift); left; left -= run->count) {
    run->count = left;
    run->replaced_count = run->outdated_count = run->rival_count = run->plane_count = 0;
    run->vacant = run->kept = NULL;
    for (int wrote = 1; wrote >= 0; wrote--)
      for (Plane *plane = page->planes[wrote]; plane; plane = plane->next)
        if (!examine(visit, run, plane, wrote)) return false;
    remember(visit, run);
    run->first += run->count;
    run->done += run->count << page->shift;
  }
  return true;
}

void luacuda_shadow_end_visit(PtxVisit *visit) {
  if (visit->locked) pthread_mutex_unlock(&visit->locked->lock);
  visit->locked = NULL;
  visit->last_task = NULL;
}

static void follow_causes(const PtxVisit *visit, PtxPage *page, size_t at, size_t size, PtxStretch *stretch,
                          size_t done) {
  const PtxInstruction *in = visit->author.in;
  bool is_atomic = in && in->role == PTX_ATOMIC;
  if (!visit->writes || is_atomic) read_causes(page, at, size, stretch, done);
  if (visit->writes && (!is_atomic || in->variant == PTX_ATOM_EXCH))
    write_causes(page, at, size, stretch->is_undefined && !is_atomic ? stretch->causes + done : NULL, PTX_DEFINED);
}

bool luacuda_shadow_visit(PtxShadow *shadow, PtxVisit *visit, PtxStretch *stretch) {
  size_t offset = (size_t)(stretch->host - shadow->host);
  for (size_t done = 0, size; done < stretch->size; done += size) {
    size_t at = (offset + done) % PTX_PAGE_SIZE;
    size = smaller(stretch->size - done, PTX_PAGE_SIZE - at);
    PtxPage *page = page_at(shadow, (offset + done) >> PTX_PAGE_SHIFT);
    if (!page) return false;
    if (page != visit->locked && !shadow->is_private) {
      luacuda_shadow_end_visit(visit);
      pthread_mutex_lock(&page->lock);
      visit->locked = page;
    }
    Run run; /* its lists are long, so it is not zeroed */
    run.page = page, run.done = done, run.is_private = shadow->is_private, run.stretch = stretch;
    if (!visit_page(visit, &run, at, size)) return false;
    if (visit->writes && !shadow->is_private && page->size == PTX_PAGE_SIZE && at + size == PTX_PAGE_SIZE)
      free_empty_planes(&page->planes[false]);
    /* The next store to these bytes compares its value with them, perhaps before the interpreter has made this one. */
    if (stretch->values) memcpy(stretch->host + done, stretch->values + done, size);
    if (shadow->tracks_unset) follow_causes(visit, page, at, size, stretch, done);
  }
  return true;
}
