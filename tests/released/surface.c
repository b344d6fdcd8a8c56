/* What an exported header has promised, with its types. This only has to compile. */
#include "classifier.h"
#include "value.h"

classifier_workspace workspace = {0};
REAL *real = (classifier_real *)0;
int (*predict)(const REAL *, classifier_workspace *, REAL *) = classifier_predict;
REAL (*predict_value)(const REAL *, value_workspace *, REAL *) = value_predict;
void (*decision_function)(const classifier_workspace *, REAL *) = classifier_decision_function;
const char *(*label)(int) = classifier_label;
const char *(*column_name)(int) = classifier_column_name;
REAL (*category)(int, const char *) = classifier_category;

#if CLASSIFIER_BAD_VALUE != -1 || CLASSIFIER_OVERFLOW != -2
#error "the error codes have changed"
#endif
#if CLASSIFIER_N_COLUMNS != 5 || CLASSIFIER_N_CLASSES != 2 || CLASSIFIER_N_DECISIONS != 1
#error "the lengths have changed"
#endif
