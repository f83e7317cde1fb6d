// Squares numbers in tasks on every node of a job, then adds them up on the first node.
//
//   c++ -std=c++17 across_nodes.cc -I$LG_RT_DIR/include -I$CUDA_DIR/include \
//       -L$LG_RT_DIR/lib -Wl,-rpath,$LG_RT_DIR/lib -llegion -lrealm -o across_nodes
#include <unistd.h>

#include <cstdio>
#include <set>

#include "legion.h"

using namespace Legion;

enum { MAIN_TASK, SQUARE_TASK };
constexpr FieldID SQUARE = 0;
constexpr long long COUNT = 100000;

AddressSpace square(const Task *task, const std::vector<PhysicalRegion> &regions, Context context,
                    Runtime *runtime) {
  const FieldAccessor<WRITE_DISCARD, long long, 1> squares(regions[0], SQUARE);
  const Rect<1> part =
      runtime->get_index_space_domain(context, task->regions[0].region.get_index_space());
  for (coord_t n = part.lo[0]; n <= part.hi[0]; n++) squares[n] = n * n;
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  std::printf("squared %lld to %lld on %s\n", part.lo[0], part.hi[0], host);
  return task->current_proc.address_space();
}

void add_up(const Task *, const std::vector<PhysicalRegion> &, Context context, Runtime *runtime) {
  const Machine machine = Machine::get_machine();
  const coord_t tasks = Machine::ProcessorQuery(machine).only_kind(Processor::LOC_PROC).count();

  const IndexSpace numbers = runtime->create_index_space(context, Rect<1>(1, COUNT));
  const FieldSpace fields = runtime->create_field_space(context);
  runtime->create_field_allocator(context, fields).allocate_field(sizeof(long long), SQUARE);
  const LogicalRegion all = runtime->create_logical_region(context, numbers, fields);
  const IndexSpace parts = runtime->create_index_space(context, Rect<1>(0, tasks - 1));
  const LogicalPartition divided =
      runtime->get_logical_partition(all, runtime->create_equal_partition(context, numbers, parts));

  IndexLauncher launcher(SQUARE_TASK, parts, TaskArgument(), ArgumentMap());
  launcher.add_region_requirement(RegionRequirement(divided, 0, WRITE_DISCARD, EXCLUSIVE, all))
      .add_field(SQUARE);
  const FutureMap places = runtime->execute_index_space(context, launcher);
  std::set<AddressSpace> processes;
  for (coord_t n = 0; n < tasks; n++) processes.insert(places.get_result<AddressSpace>(Point<1>(n)));

  RegionRequirement whole(all, READ_ONLY, EXCLUSIVE, all);
  const FieldAccessor<READ_ONLY, long long, 1> squares(
      runtime->map_region(context, InlineLauncher(whole.add_field(SQUARE))), SQUARE);
  long long sum = 0;
  for (coord_t n = 1; n <= COUNT; n++) sum += squares[n];

  const bool right = sum == COUNT * (COUNT + 1) * (2 * COUNT + 1) / 6;
  std::printf("the sum from %zu processes is %s\n", processes.size(), right ? "right" : "WRONG");
  if (!right) Runtime::set_return_code(1);
}

int main(int argc, char **argv) {
  Runtime::set_top_level_task_id(MAIN_TASK);
  TaskVariantRegistrar main_task(MAIN_TASK, "add_up"), square_task(SQUARE_TASK, "square");
  main_task.add_constraint(ProcessorConstraint(Processor::LOC_PROC));
  square_task.add_constraint(ProcessorConstraint(Processor::LOC_PROC));
  square_task.set_leaf();
  Runtime::preregister_task_variant<add_up>(main_task, "add_up");
  Runtime::preregister_task_variant<AddressSpace, square>(square_task, "square");
  return Runtime::start(argc, argv);
}
