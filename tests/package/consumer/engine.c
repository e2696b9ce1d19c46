// An engine in C, for the mock driver. It compiles, then forks a worker that launches.

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tilejit/tilejit.h>
#include <unistd.h>

static const char* const kProblem =
    "{\"op\":\"gemm\",\"m\":8,\"n\":64,\"k\":64,\"dtype\":\"bf16\"}";

static void check(tilejit_status status) {
  if (status == TILEJIT_OK) return;
  printf("status %d: %s\n", (int)status, tilejit_last_error());
  (void)fflush(stdout);
  _exit(1);
}

static void work(const tilejit_runtime* runtime) {
  static _Alignas(16) uint16_t memory[3][64 * 64];
  const int64_t rows[] = {8, 64};
  const int64_t square[] = {64, 64};
  const tilejit_operand operands[] = {{"a", memory[0], TILEJIT_BF16, 2, rows, NULL},
                                      {"b", memory[1], TILEJIT_BF16, 2, square, NULL},
                                      {"out", memory[2], TILEJIT_BF16, 2, rows, NULL}};
  double before = 0;
  double after = 0;
  tilejit_plan* plan = NULL;
  check(tilejit_counter(runtime, "compiles", &before));
  check(tilejit_preload(runtime, kProblem, NULL));
  check(tilejit_plan_create(runtime, kProblem, &plan));
  check(tilejit_plan_prepare(plan));
  check(tilejit_plan_run(plan, operands, 3, NULL, 0, TILEJIT_CONSTANT_WEIGHTS));
  check(tilejit_counter(runtime, "compiles", &after));
  printf("the worker compiled %g\n", after - before);
  tilejit_plan_destroy(plan);
}

int main(void) {
  tilejit_runtime* runtime = NULL;
  check(tilejit_runtime_create(NULL, NULL, NULL, &runtime));
  check(tilejit_supports(runtime, kProblem));
  check(tilejit_warm(runtime, kProblem, NULL));
  int status = 0;
  if (fork() == 0) {
    work(runtime);
  } else {
    wait(&status);
  }
  tilejit_runtime_destroy(runtime);
  return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
