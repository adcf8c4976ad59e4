// Scores two rows with scorer.mlir, or with any model from `x: float32[?, 4]` to float32 scores.

#include <stdio.h>
#include <tenon.h>

static int complain(const TenonError *error) {
  fprintf(stderr, "error: %s\n", error->message);
  return 1;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  TenonError error;
  TenonModel *model;
  if (tenon_model_load(argv[1], NULL, &model, &error) != TENON_STATUS_OK) return complain(&error);

  const float rows[2][4] = {{0, 0, 0, 0}, {2, 1, 4, 0.5f}};
  const size_t shape[] = {2, 4};
  const TenonTensor x = {
      .name = "x", .element_type = TENON_TYPE_F32, .rank = 2, .shape = shape, .data = rows, .size = sizeof rows};
  const TenonControls controls = {.timeout_microseconds = 2000000, .memory_limit = 1 << 30};
  TenonOutputs *outputs;
  TenonStatus status = tenon_run(model, &x, 1, &controls, &outputs, &error);
  tenon_model_free(model);
  if (status != TENON_STATUS_OK) return complain(&error);

  size_t count;
  const TenonTensor *tensors = tenon_outputs_tensors(outputs, &count);
  for (const TenonTensor *tensor = tensors; tensor < tensors + count; tensor++) {
    if (tensor->element_type != TENON_TYPE_F32) continue;
    printf("%s:", tensor->name);
    for (size_t i = 0; i < tensor->size / sizeof(float); i++) printf(" %.3f", ((const float *)tensor->data)[i]);
    printf("\n");
  }
  tenon_outputs_free(outputs);
  return 0;
}
