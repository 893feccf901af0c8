/* Checks copies and memsets. A copy takes along which of its bytes are defined. */
#include "cpu/ptx/check/checker.h"

#include <inttypes.h>
#include <stdio.h>

static void report_race(const PtxVisit *visit, PtxSide side, PtxReport *report) {
  if (luacuda_check_is_exhausted()) {
    luacuda_check_report_exhaustion(report);
    return;
  }
  char other[800];
  char memory[60] = "an array";
  luacuda_check_describe_race(&visit->race, true, other, sizeof other);
  if (side.address) snprintf(memory, sizeof memory, "the allocation at 0x%" PRIx64, side.address);
  report->result = CUDA_ERROR_LAUNCH_FAILED;
  snprintf(report->text, sizeof report->text,
           "race between streams at offset %zu of %s: nothing orders a %s by a %s and %s; a wait is missing",
           (size_t)(visit->race.host - side.shadow->host), memory, visit->writes ? "write" : "read",
           visit->author.task->name, other);
}

static bool visit_side(PtxVisit *visit, PtxSide side, size_t done, PtxStretch *stretch, PtxReport *report) {
  if (!side.shadow) return true;
  stretch->host = (uint8_t *)side.host + done;
  bool is_sound = luacuda_shadow_visit(side.shadow, visit, stretch);
  luacuda_shadow_end_visit(visit);
  if (is_sound) return true;
  report_race(visit, side, report);
  luacuda_task_release(visit->race.author.task);
  return false;
}

static size_t room_in_page(PtxSide side, size_t done, size_t size) {
  size_t room = side.shadow ? PTX_PAGE_SIZE - ((size_t)(side.host - side.shadow->host) + done) % PTX_PAGE_SIZE : size;
  return room < size ? room : size;
}

bool luacuda_check_transfer(PtxTask *task, PtxSide to, PtxSide from, size_t size, PtxReport *report) {
  enum { ONE_LANE = 63 };
  uint32_t record = 0;
  uint8_t causes[PTX_PAGE_SIZE];
  PtxVisit visit = {.author = {.task = task}, .lane_shift = ONE_LANE, .record = &record};
  bool is_sound = true;
  for (size_t done = 0, part; is_sound && done < size && (to.shadow || from.shadow); done += part) {
    part = room_in_page(to, done, room_in_page(from, done, size - done));
    PtxStretch stretch = {.size = part, .causes = causes};
    visit.writes = false;
    is_sound = visit_side(&visit, from, done, &stretch, report);
    visit.writes = true;
    is_sound = is_sound && visit_side(&visit, to, done, &stretch, report);
  }
  luacuda_record_release(NULL, record, 1);
  return is_sound;
}
