"""Which records or images are abnormal?"""
