/* Answers each row that the board reads. model.h comes from rtbe's export_c. */
#include "board.h"
#include "model.h"

static model_workspace workspace; /* static, so it starts as zeros */

int main(void) {
    static model_real row[MODEL_N_COLUMNS]; /* unscaled, with NAN where a sensor is down */
    while (board_read(row, sizeof row)) {
        model_real doubt = 0;
        const uint32_t start = board_ticks();
#if MODEL_IS_REGRESSION
        const model_real answer = model_predict_std(row, &workspace, &doubt);
#elif MODEL_N_CLASSES
        const int answer = model_decide(row, &workspace, &doubt); /* negative for a row that cannot be used */
#else
        const int answer = model_predict(row, &workspace, NULL);
#endif
        const uint32_t ticks = board_ticks() - start;
        const struct {
            model_real answer, doubt;
            uint32_t ticks, stack_bytes;
        } report = {(model_real)answer, doubt, ticks, board_stack_used()};
        board_write(&report, sizeof report);
    }
    return 0;
}
