project('launcher', 'c', 'cpp')
executable('program', 'main.c', 'work.c', 'shapes.cpp')
