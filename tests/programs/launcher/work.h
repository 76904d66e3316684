#ifdef __cplusplus
extern "C" {
#endif

void stop(void);
void use(int value);
void keep(int *values);
int work(int seed);
int area(int side);

#ifdef __cplusplus
}
#endif
