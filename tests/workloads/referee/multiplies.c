/* Multiplies matrices with OpenBLAS, whose kernels are written in assembly. */
#define SIDE 150
#define ROW_MAJOR 101
#define AS_IT_IS 111

void cblas_dgemm(int order, int a_form, int b_form, int m, int n, int k, double alpha,
                 const double *a, int a_stride, const double *b, int b_stride, double beta,
                 double *c, int c_stride);

int main(void)
{
    static double a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];

    for (int round = 0; round < 20; round++)
        cblas_dgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, c,
                    SIDE);
    return 0;
}
